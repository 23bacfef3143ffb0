#pragma once
#include <cstddef>
#include <functional>

namespace ferrite {

/// Runs `task(0)` to `task(count - 1)` on up to `threads` threads, the caller's among them.
/// After an exception no further task starts, and the first one is rethrown.
/// The threads last for this call only, so a forked child can compile too.
void run_in_parallel(size_t count, size_t threads, const std::function<void(size_t)>& task);

}  // namespace ferrite
