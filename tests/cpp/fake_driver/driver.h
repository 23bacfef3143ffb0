#pragma once
#include <cstdint>
#include <functional>

/// Stands in for NVIDIA's driver, on host memory. Work runs at once unless its stream is being captured. A graph runs
/// its nodes as far out of order as its edges allow, so a missing edge gives a wrong answer every time.
///
/// There is one kernel, whose words are `out, a, b, count, scalar`: it sets `out[i] = mix(a[i], b[i], scalar)`.
/// Code that is named "batched" takes a table of such launches.
namespace ferrite::fake {

inline uint64_t mix(uint64_t a, uint64_t b, uint64_t scalar) { return (a * 0x9E3779B97F4A7C15) + (b * 31) + scalar; }

/// What a library does to launch a kernel.
void enqueue(void* stream, std::function<void()> work);

struct Counts {
  int graphs = 0;  // alive
  int changed_nodes = 0;
  int nodes_out_of_order = 0;
};

Counts& counts();

}  // namespace ferrite::fake
