#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace ferrite {

/// This process's counters.
struct Statistics {
  int64_t graphs = 0;
  int64_t kernel_launches = 0;  // launch sites in the compiled programs
  int64_t kernels_compiled = 0;
  std::map<std::string, int64_t> events;  // what the front end counts
  std::map<std::string, int64_t> extern_ops;
  std::map<std::string, double> compile_seconds;  // by stage
};

Statistics statistics();
void update_statistics(const std::function<void(Statistics&)>& update);

}  // namespace ferrite
