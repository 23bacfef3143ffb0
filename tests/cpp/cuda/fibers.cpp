#include "cuda/fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cuda/schedule.h"
#include "support/error.h"

namespace ferrite::cuda {
namespace {

constexpr size_t kStackBytes = size_t{128} << 10U;
constexpr size_t kMostThreads = 1024;
constexpr size_t kMostBlocks = 8;

enum class Stop : uint8_t { none, shuffle, barrier, end };

struct Fiber {
  ucontext_t context{};
  Stop stop = Stop::none;
  unsigned offered = 0;
  unsigned received = 0;
  int distance = 0;
  std::unique_ptr<std::array<std::byte, kStackBytes>> stack;
};

/// Global, because the hooks are plain functions.
struct Cluster {
  Hooks hooks{};
  ucontext_t scheduler{};
  std::vector<Fiber> fibers{kMostBlocks * kMostThreads};
  unsigned first_block = 0;
  unsigned threads = 0;
  unsigned running = 0;
  const std::function<void(Hooks*)>* body = nullptr;
  const char* fault = nullptr;
};

Cluster& current() {
  static Cluster cluster;
  return cluster;
}

Fiber& running() { return current().fibers[current().running]; }

void stop_at(Stop stop) {
  running().stop = stop;
  swapcontext(&running().context, &current().scheduler);
}

unsigned exchange(unsigned word, int distance) {
  running().offered = word;
  running().distance = distance;
  stop_at(Stop::shuffle);
  return running().received;
}

void fault(const char* what) {
  current().fault = what;
  stop_at(Stop::end);
}

void start(Fiber& fiber, void (*entry)()) {
  if (!fiber.stack) fiber.stack = std::make_unique_for_overwrite<std::array<std::byte, kStackBytes>>();
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack->data(), .ss_size = fiber.stack->size()};
  makecontext(&fiber.context, entry, 0);
}

void resume(unsigned fiber) {
  current().running = fiber;
  current().hooks.block = current().first_block + (fiber / current().threads);
  current().hooks.thread = fiber % current().threads;
  swapcontext(&current().scheduler, &running().context);
  if (current().fault != nullptr) fail("{}", current().fault);
}

/// Up to a barrier or the end.
Stop run_warp(unsigned first) {
  const std::span warp = std::span(current().fibers).subspan(first, kWarpSize);
  while (true) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) resume(first + lane);
    const Stop stop = warp[0].stop;
    check(std::ranges::all_of(warp, [&](const Fiber& each) { return each.stop == stop; }), "a warp diverged");
    if (stop != Stop::shuffle) return stop;
    for (int lane = 0; lane < kWarpSize; ++lane) warp[lane].received = warp[lane ^ warp[lane].distance].offered;
  }
}

}  // namespace

void run_cluster(unsigned first, int blocks, int threads, bool cooperates, const std::function<void(Hooks*)>& body) {
  check(threads % kWarpSize == 0 && std::cmp_less_equal(threads, kMostThreads), "a block of {} threads", threads);
  check(std::cmp_less_equal(blocks, kMostBlocks) && (cooperates || blocks == 1), "a cluster of {} blocks", blocks);
  Cluster& state = current();
  state.first_block = first;
  state.threads = threads;
  state.hooks = {.cluster = static_cast<unsigned>(blocks),
                 .barrier = [] { stop_at(Stop::barrier); },
                 .exchange = exchange,
                 .fault = fault};
  state.fault = nullptr;
  const std::function<void(Hooks*)> one_by_one = [&](Hooks* hooks) {
    for (int thread = 0; thread < threads; ++thread) {
      Hooks own = *hooks;
      own.thread = thread;
      body(&own);
    }
  };
  state.body = cooperates ? &body : &one_by_one;
  for (Fiber& fiber : std::span(state.fibers).first(cooperates ? blocks * threads : 1)) {
    start(fiber, [] {
      (*current().body)(&current().hooks);
      stop_at(Stop::end);
    });
  }
  if (!cooperates) {
    resume(0);
    return;
  }
  for (Stop stop = Stop::none; stop != Stop::end;) {
    stop = run_warp(0);
    for (int fiber = kWarpSize; fiber < blocks * threads; fiber += kWarpSize) {
      check(run_warp(fiber) == stop, "a warp missed a barrier");
    }
  }
}

}  // namespace ferrite::cuda
