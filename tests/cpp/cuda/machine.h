#pragma once
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/cuda_backend.h"
#include "reference/trial.h"

namespace ferrite::cuda {

struct Launch {
  std::string recipe;
  int64_t tasks;
  int64_t group;
  /// With host addresses. Buffer k lies within `memory[k]`, which starts at a multiple of 16.
  std::vector<int64_t> arguments;
  std::vector<std::span<std::byte>> memory;
  /// Lets the simulator run only the end of a huge grid.
  int64_t first_task = 0;
};

Launch launch_of(reference::Trial& trial, const KernelVariant& variant);

/// Something that runs CUDA kernels on host memory.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine(Machine&&) = delete;
  Machine& operator=(const Machine&) = delete;
  Machine& operator=(Machine&&) = delete;
  virtual ~Machine() = default;

  /// The major number of its compute capability.
  [[nodiscard]] virtual int major() const { return 9; }
  /// Builds all that later launches need, at once.
  virtual void build(const std::vector<std::string>& recipes) = 0;
  /// Throws if the kernel fails.
  virtual void run(const Launch& launch) = 0;
};

/// Compiles the generated source with the host's C++ compiler, and runs the threads of a block as fibers.
std::unique_ptr<Machine> make_simulator();
/// Device 0, or null if there is none.
std::unique_ptr<Machine> make_gpu();

/// The first NVRTC that loads, or an empty name.
const std::string& nvrtc_library();
std::unique_ptr<Backend> backend_for(int major, int multiprocessors = 132);
inline std::unique_ptr<Backend> h100_backend(int multiprocessors = 132) { return backend_for(9, multiprocessors); }

/// Tests that run on the simulator, and again on a GPU where there is one.
class OnEachMachine : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  Machine& machine() { return *machine_; }

 private:
  std::unique_ptr<Machine> machine_;
};

#define INSTANTIATE_ON_EACH_MACHINE(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("simulator", "gpu"), [](const auto& test) { return test.param; })

}  // namespace ferrite::cuda
