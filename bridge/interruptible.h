#pragma once
#include <functional>
#include <stop_token>

namespace ferrite {

/// Runs `work` on another thread while the caller, who holds the GIL, waits and lets Python handle signals.
///
/// If a handler raises, as that of Ctrl-C does, `work` is asked to stop and left to wind down on its own: a call into
/// LLVM or NVRTC cannot be cut short. So `work` must own all that it uses.
void run_interruptibly(std::function<void(std::stop_token)> work);

/// Waits for abandoned work, which must not outlive the libraries that it is in.
void finish_abandoned_work();

/// Raises what Python's signal handlers raise. It takes the GIL.
void raise_if_interrupted();

}  // namespace ferrite
