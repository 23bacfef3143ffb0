#include "cuda/nvrtc.h"

#include <memory>
#include <vector>

#include "cuda/device_headers.h"
#include "support/error.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

struct Program;
using Status = int;

void expect_success(const SharedLibrary& library, Status status, const std::string& detail = "") {
  if (status != 0) fail("{}\n{}", library.function<const char*(Status)>("nvrtcGetErrorString")(status), detail);
}

template <class... Arguments>
Status call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  return library.function<Status(Arguments...)>(name)(arguments...);
}

std::string fetch(const SharedLibrary& library, Program* program, const char* get_size, const char* get_bytes) {
  size_t size = 0;
  expect_success(library, call(library, get_size, program, &size));
  std::string bytes(size, '\0');
  expect_success(library, call(library, get_bytes, program, bytes.data()));
  return bytes;
}

}  // namespace

Nvrtc::Nvrtc(const std::string& library)
    : library_(library, "NVRTC comes with PyTorch's CUDA wheels and with the CUDA toolkit.") {
  int major = 0;
  int minor = 0;
  expect_success(library_, call(library_, "nvrtcVersion", &major, &minor));
  version_ = (100 * major) + minor;
}

Nvrtc::Output Nvrtc::compile(const std::string& source, int architecture) const {
  const auto names = mapped(device_headers(), [](const DeviceHeader& header) { return header.name; });
  const auto texts = mapped(device_headers(), [](const DeviceHeader& header) { return header.text; });
  Program* program = nullptr;
  expect_success(library_, call(library_, "nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", length(names),
                                texts.data(), names.data()));
  const auto destroy = [this](Program* created) { call(library_, "nvrtcDestroyProgram", &created); };
  const std::unique_ptr<Program, decltype(destroy)> owner(program, destroy);

  const std::string target = format("--gpu-architecture=sm_{}", architecture);
  std::vector<const char*> options{target.c_str(), "--std=c++17", "--fmad=false", "--ptxas-options=--verbose"};
  // Leaves out the declarations for textures and the device runtime, which take longer to read than a kernel.
  if (version_ >= 1204) options.push_back("--minimal");
  // Ferrite has its own cache. NVRTC's would start the driver and write to the user's home.
  if (version_ >= 1209) options.push_back("--no-cache");
  const Status status = call(library_, "nvrtcCompileProgram", program, length(options), options.data());

  std::string log = fetch(library_, program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  std::erase(log, '\0');
  expect_success(library_, status, log);
  return {.cubin = fetch(library_, program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN"), .log = log};
}

}  // namespace ferrite::cuda
