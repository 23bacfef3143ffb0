#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <random>
#include <set>

#include "cuda/machine.h"
#include "cuda/model_kernels.h"
#include "cuda/schedule.h"
#include "kernel/text.h"
#include "support/error.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

using reference::Case;
using reference::Trial;

/// The interpreter grants no approximations. They have tests of their own.
KernelVariant exact(KernelVariant variant) {
  Recipe recipe = parse_recipe(variant.recipe);
  recipe.schedule.approximate = false;
  variant.recipe = print_recipe(recipe.architecture, recipe.schedule, to_string(recipe.kernel));
  return variant;
}

enum class Tried : uint8_t {
  /// The variant for aligned addresses, and the one for any.
  on_an_h100,
  /// On one multiprocessor small tensors get the schedules of large ones.
  as_if_large,
  /// The same with no clusters.
  on_a_small_ampere,
};

class Results : public OnEachMachine {
 protected:
  void expect_interpreters_answers(const std::vector<Case>& cases, Tried how) {
    const std::unique_ptr<Backend> backend =
        backend_for(how == Tried::on_a_small_ampere ? 8 : machine().major(), how == Tried::on_an_h100 ? 132 : 1);
    struct Attempt {
      std::string name;
      Trial* trial;
      KernelVariant variant;
    };
    std::deque<Trial> trials;
    std::vector<Attempt> attempts;
    std::set<std::string> recipes;
    for (const Case& each : cases) {
      std::vector<KernelVariant> variants = backend->schedule(parse_kernel(each.text));
      for (const int alignment : how == Tried::on_an_h100 ? std::vector{kVectorBytes, 1} : std::vector{kVectorBytes}) {
        std::erase_if(variants, [&](const KernelVariant& variant) { return variant.alignment > alignment; });
        for (const std::vector<int64_t>& sizes : each.sizes) {
          Trial& trial = trials.emplace_back(each, sizes, alignment);
          attempts.push_back({each.name, &trial, exact(trial.choose(variants))});
          recipes.insert(attempts.back().variant.recipe);
        }
      }
    }
    machine().build({recipes.begin(), recipes.end()});
    for (const auto& [name, trial, variant] : attempts) {
      SCOPED_TRACE(name + ": " + variant.recipe.substr(0, variant.recipe.find('\n')));
      ASSERT_NO_THROW(machine().run(launch_of(*trial, variant)));
      EXPECT_EQ(trial->mismatch(), "");
    }
  }
};

TEST_P(Results, OfEveryOperationAreTheInterpreters) {
  expect_interpreters_answers(reference::operation_cases(), Tried::as_if_large);
}

TEST_P(Results, OfPointwiseKernelsAreTheInterpreters) {
  expect_interpreters_answers(reference::pointwise_cases(), Tried::on_an_h100);
}

TEST_P(Results, OfReductionsAreTheInterpreters) {
  expect_interpreters_answers(reference::reduction_cases(), Tried::on_an_h100);
}

TEST_P(Results, OfScansAreTheInterpreters) {
  expect_interpreters_answers(reference::scan_cases(), Tried::on_an_h100);
  expect_interpreters_answers(reference::scan_cases(), Tried::as_if_large);
}

TEST_P(Results, OfAtomicUpdatesAreTheInterpreters) {
  expect_interpreters_answers(reference::atomic_scatter_cases(), Tried::on_an_h100);
}

TEST_P(Results, OfFoldsAreTheInterpreters) {
  expect_interpreters_answers(reference::fold_cases(), Tried::on_an_h100);
  expect_interpreters_answers({models::folding_layer_norm_backward(83, 1024, 2)}, Tried::on_an_h100);
}

TEST_P(Results, OfOnlineSumsAreTheInterpreters) {
  expect_interpreters_answers(reference::dependent_sum_cases(), Tried::on_an_h100);
  expect_interpreters_answers({models::layer_norm(2, 70001)}, Tried::on_a_small_ampere);
}

TEST_P(Results, OfLongRowsAreTheInterpreters) {
  using namespace models;
  const Case of_many_types{.name = "long_rows_of_many_types", .text = R"(
    kernel buffers [i16, out i64, out bool, out f64] sizes 0 arguments [] outer [2] inner [40003] {
      %0: i16 = load b0[40003*i0 + i1]
      %1: i16 = reduce max %0
      %2: bool = eq %0, %1
      %3: i64 = index [i1]
      %4: i64 = constant 40003
      %5: i64 = select %2, %3, %4
      %6: i64 = reduce min %5
      %7: bool = reduce min %2
      %8: f64 = cast %0
      %9: f64 = reduce add %8
      store b1[i0], %6
      store b2[i0], %7
      store b3[i0], %9
    })"};
  Case special = softmax(2, 20000);
  special.fill = reference::Fill::special;
  const std::vector<Case> cases{softmax(2, 70001),
                                layer_norm(3, 20001),
                                layer_norm_backward(2, 24576),
                                group_norm_silu(2, 10, 4096),
                                residual_dropout_layer_norm(2, 12290),
                                of_many_types,
                                special};
  for (const Tried how : {Tried::on_an_h100, Tried::as_if_large, Tried::on_a_small_ampere}) {
    expect_interpreters_answers(cases, how);
  }
}

TEST_P(Results, OfShortRowsAreTheInterpreters) {
  using namespace models;
  expect_interpreters_answers({softmax(9001, 3), softmax(2051, 25), layer_norm(4099, 7), layer_norm(301, 127),
                               layer_norm(263, 197), layer_norm(19, 511)},
                              Tried::as_if_large);
}

TEST_P(Results, StayTheSameUnderTheSchedulesOfLargeTensors) {
  expect_interpreters_answers(reference::pointwise_cases(), Tried::as_if_large);
  expect_interpreters_answers(reference::reduction_cases(), Tried::as_if_large);
}

TEST_P(Results, OfModelKernelsAreTheInterpreters) {
  using namespace models;
  expect_interpreters_answers({bias_gelu(37, 768),
                               bias_gelu(41, 1001),
                               dropout_add(20003),
                               cast_to_bf16(9001),
                               batch_norm_relu(555, 64),
                               max_pool(13, 64),
                               embedding(45, 520),
                               add_transposed(136, 200),
                               add_transposed(67, 131),
                               transpose(3, 196, 40),
                               transpose(5, 49, 72),
                               transpose(37, 9, 64),
                               transpose(37, 64, 9),
                               transpose(2, 1000, 3),
                               softmax(333, 50),
                               softmax(37, 197),
                               softmax(19, 1001),
                               softmax(3, 40960),
                               cross_entropy(9, 30522),
                               cross_entropy(9, 50257),
                               residual_dropout_layer_norm(21, 768),
                               residual_dropout_layer_norm(9, 771),
                               layer_norm_backward(19, 1024),
                               layer_norm_backward(3, 8192),
                               rms_norm(1, 2048),
                               rms_norm(3, 16384),
                               group_norm_silu(3, 10, 2304),
                               group_norm_silu(11, 15, 49),
                               column_sums(3, 130, 768),
                               column_sums(1, 999, 30),
                               column_sums(2, 5, 4104)},
                              Tried::as_if_large);
}

TEST_P(Results, AreRightOnBothSidesOfEachRowLengthThatSplitsVariants) {
  Case rows{.name = "centred_rows", .text = R"(
    kernel buffers [f16, f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
      %0: f16 = load b0[s1*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = reduce max %1
      %3: f32 = sub %1, %2
      %4: f32 = load b1[i1]
      %5: f32 = mul %3, %4
      store b2[s1*i0 + i1], %5
    })"};
  rows.sizes.clear();
  for (const int64_t boundary : {4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096}) {
    for (const int64_t step : {-1, 0, 1, 8}) rows.sizes.push_back({5, boundary + step});
  }
  expect_interpreters_answers({rows}, Tried::on_an_h100);
  rows.sizes = {{2, 16384}, {2, 16385}, {2, 32768}, {2, 32776}, {1, 65535}, {1, 524289}};
  expect_interpreters_answers({rows}, Tried::on_an_h100);
  expect_interpreters_answers({rows}, Tried::as_if_large);
}

TEST_P(Results, AreRightAtArbitraryShapes) {
  using namespace models;
  std::mt19937 generator(1);  // NOLINT(*-msc51-cpp): the same shapes on every run
  // Sizes of every magnitude up to 2^bits, with every power of two that a vector cares about as a factor.
  const auto size = [&](unsigned bits) {
    const int64_t magnitude = int64_t{2} << (generator() % bits);
    const int64_t factor = int64_t{1} << (generator() % 4);
    return ((static_cast<int64_t>(generator() % magnitude) / factor) + 1) * factor;
  };
  std::vector<Case> cases;
  for (int round = 0; round < 12; ++round) {
    const int64_t a = size(3);
    const int64_t b = size(7);
    const int64_t c = size(7);
    const int64_t wide = size(13);
    cases.insert(cases.end(), {batch_norm_relu(8 * b, c), transpose(a, b, c), softmax(a + b, c), softmax(a, wide),
                               residual_dropout_layer_norm(a, wide), group_norm_silu(a, b, c), column_sums(a, b, c)});
  }
  expect_interpreters_answers(cases, Tried::as_if_large);
  expect_interpreters_answers(cases, Tried::on_an_h100);
}

TEST_P(Results, ReachElementsBeyond32Bits) {
  constexpr int64_t kCount = (int64_t{1} << 32) + 4099;
  constexpr int64_t kChecked = 4096;
  const std::vector<KernelVariant> variants = h100_backend()->schedule(parse_kernel(format(R"(
    kernel buffers [out u8] sizes 0 arguments [] outer [{}] inner [] {{
      %0: i64 = index [i0 % 251 + 1]
      %1: u8 = cast %0
      store b0[i0], %1
    }})",
                                                                                           kCount)));
  const KernelVariant& variant = variants.front();
  ASSERT_TRUE(variant.conditions.empty());
  void* start = mmap(nullptr, kCount, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(start, MAP_FAILED);
  const std::shared_ptr<void> mapping(start, [](void* address) { munmap(address, kCount); });
  const std::span bytes(static_cast<std::byte*>(start), kCount);

  Launch launch{.recipe = variant.recipe,
                .tasks = variant.tasks.constant(),
                .group = variant.group.constant(),
                .arguments = {reinterpret_cast<int64_t>(start)},
                .memory = {bytes},
                .first_task = variant.tasks.constant() - 8};
  machine().build({variant.recipe});
  machine().run(launch);
  // The first block takes the elements after the last whole vector.
  launch.first_task = 0;
  launch.tasks = 1;
  machine().run(launch);
  for (int64_t at = kCount - kChecked; at < kCount; ++at) ASSERT_EQ(static_cast<int>(bytes[at]), (at % 251) + 1) << at;
}

TEST_P(Results, OfAnIndexOutOfRangeAreAnAssertion) {
  // A failed assertion ends the GPU's context, so each runs in a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const Case& each : reference::index_error_cases()) {
    const auto run = [&] {
      Trial trial(each, each.sizes.front(), kVectorBytes);
      const KernelVariant variant = trial.choose(h100_backend()->schedule(trial.kernel()));
      try {
        const std::unique_ptr<Machine> own = GetParam() == "gpu" ? make_gpu() : make_simulator();
        own->build({variant.recipe});
        own->run(launch_of(trial, variant));
      } catch (const Error& error) {
        std::cerr << error.what() << '\n';
        std::_Exit(1);
      }
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(1), "out of range|device-side assert") << each.name;
  }
}

INSTANTIATE_ON_EACH_MACHINE(Results);

}  // namespace
}  // namespace ferrite::cuda
