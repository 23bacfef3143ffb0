#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "cuda/device_headers.h"
#include "cuda/fibers.h"
#include "cuda/machine.h"
#include "cuda/schedule.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/shared_library.h"

namespace ferrite::cuda {
namespace {

constexpr auto kShim = std::to_array<DeviceHeader>({
#include "cuda_shim.inc"
});

class Simulator final : public Machine {
 public:
  void build(const std::vector<std::string>& recipes) override {
    constexpr size_t kBatch = 64;
    std::string path = std::filesystem::temp_directory_path() / "ferrite-simulator-XXXXXX";
    check(mkdtemp(path.data()) != nullptr, "cannot make {}", path);
    const std::filesystem::path folder = path;
    for (const DeviceHeader& header : device_headers()) std::ofstream(folder / header.name) << header.text;
    for (const DeviceHeader& header : kShim) std::ofstream(folder / header.name) << header.text;
    for (const std::string& recipe : recipes) kernels_[recipe];
    run_in_parallel((recipes.size() + kBatch - 1) / kBatch, std::thread::hardware_concurrency(), [&](size_t batch) {
      const std::span rest = std::span(recipes).subspan(batch * kBatch);
      build_library(rest.first(std::min(kBatch, rest.size())), folder / format("kernels{}", batch));
    });
    // After a failure it stays, since the compiler's messages point into it.
    std::filesystem::remove_all(folder);
  }

  void run(const Launch& launch) override {
    const HostKernel& kernel = kernels_.at(launch.recipe);
    check(launch.tasks % kernel.cluster == 0, "{} blocks form no clusters of {}", launch.tasks, kernel.cluster);
    for (int64_t block = launch.first_task; block < launch.tasks; block += kernel.cluster) {
      run_cluster(block, kernel.cluster, static_cast<int>(launch.group), kernel.cooperates,
                  [&](Hooks* hooks) { kernel.entry(hooks, launch.arguments.data()); });
    }
  }

 private:
  using Entry = void(Hooks*, const int64_t*);
  struct HostKernel {
    Entry* entry = nullptr;
    bool cooperates = false;
    int cluster = 1;
  };

  void build_library(std::span<const std::string> recipes, const std::string& stem) {
    std::ofstream file(stem + ".cpp");
    for (const DeviceHeader& header : device_headers()) file << format("#include \"{}\"\n", header.name);
    for (size_t at = 0; at < recipes.size(); ++at) {
      const std::string source = backend_->listing(recipes[at]).text;
      kernels_.at(recipes[at]).cooperates = source.find("reduce.cuh") != std::string::npos;
      kernels_.at(recipes[at]).cluster = parse_recipe(recipes[at]).schedule.cluster;
      file << format(R"(
        #undef ferrite_kernel
        #define ferrite_kernel kernel{0}
        namespace in{0} {{
        {1}
        extern "C" void entry{0}(Hooks* given, const i64* words) {{
          hooks = given;
          call_with_words(ferrite_kernel, words);
        }}
        }})",
                     at, source);
    }
    file.close();
    const std::string command = format("c++ -std=c++17 -w -ffp-contract=off -shared -fPIC -o '{0}.so' '{0}.cpp'", stem);
    // NOLINTNEXTLINE(bugprone-command-processor): the command holds only our own temporary path
    check(std::system(command.c_str()) == 0, "failed: {}", command);
    const SharedLibrary library(stem + ".so", "");
    for (size_t at = 0; at < recipes.size(); ++at) {
      kernels_.at(recipes[at]).entry = library.function<Entry>(format("entry{}", at).c_str());
    }
  }

  std::unique_ptr<Backend> backend_ = h100_backend();
  std::map<std::string, HostKernel> kernels_;
};

}  // namespace

std::unique_ptr<Machine> make_simulator() { return std::make_unique<Simulator>(); }

}  // namespace ferrite::cuda
