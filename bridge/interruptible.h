#pragma once
#include <chrono>
#include <functional>
#include <future>
#include <stop_token>

/// Long work runs on threads of its own, so that Python can handle signals meanwhile. A call into LLVM or NVRTC cannot
/// be cut short, so work must own all that it uses. Unless said otherwise, these functions need the GIL.
namespace ferrite {

/// How long a wait lasts before it looks for signals.
inline constexpr std::chrono::milliseconds kPatience(20);

std::shared_future<void> run_in_background(std::function<void()> work);

/// Calls `wait_for` until the work is ready. If a signal handler raises, as that of Ctrl-C does, the work is asked to
/// stop and left to wind down on its own.
void wait_for_work(const std::function<std::future_status(std::chrono::milliseconds)>& wait_for,
                   std::stop_source& stop);

/// Both of the above. Throws what `work` throws.
void run_interruptibly(std::function<void(std::stop_token)> work);

/// Work must not outlive the libraries that it is in, and a forked child would wait for it forever.
void finish_background_work();

/// Raises what Python's signal handlers raise. It takes the GIL.
void raise_if_interrupted();

}  // namespace ferrite
