#include <gtest/gtest.h>

#include "codegen/kernel_call.h"
#include "graph/text.h"
#include "kernel/text.h"
#include "kernel/verify.h"
#include "passes/fuse.h"
#include "support/format.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

/// The steps in order. A kernel is in brackets, and lists the buffers that it stores or only keeps in registers.
std::string fused(std::string_view text) {
  const Graph graph = parse_graph(text);
  const auto print_stage = [](const Stage& stage) {
    return format("{} %{}", stage.is_stored ? "store" : "keep", stage.store.buffer);
  };
  return join(fuse(graph), " ", [&](const Step& step) {
    if (const auto* group = std::get_if<Group>(&step)) return format("[{}]", join(group->stages, ", ", print_stage));
    const Node& node = graph.nodes[std::get<int>(step)];
    return node.op == Op::call ? node.name : to_string(node.op);
  });
}

/// With `filling` in place of the dots, which is all that sibling cases differ in.
std::string fused(std::string text, std::string_view filling) {
  return fused(text.replace(text.find("..."), 3, filling));
}

TEST(Fuse, ReductionJoinsItsUserOnlyIfEachRowReadsItsOwnResult) {
  const char* const graph = R"(graph(%0: f32[64, 64]{64, 1}) {
    %1: f32[64, 64] = load %0
    %2: f32[64, 1] = reduce max %1 [1]
    %3: f32[64, 1]{1, 1} = materialize %2
    %4: f32[64, 1] = load %3
    %5: f32[64, 64] = reindex %4 ...
    %6: f32[64, 64] = sub %1, %5
    %7: f32[64, 64]{64, 1} = materialize %6
    return %7
  })";
  EXPECT_EQ(fused(graph, "[i0, 0]"), "[keep %3, store %7]");
  EXPECT_EQ(fused(graph, "[i1, 0]"), "[store %3] [store %7]");
}

TEST(Fuse, IntermediateIsStoredOnlyIfItIsUsedOutsideItsKernel) {
  const char* const graph = R"(graph(%0: f32[s0]{1}) {
    %1: f32[s0] = load %0
    %2: f32[s0]{1} = materialize %1
    %3: f32[s0] = load %2
    %4: f32[s0]{1} = materialize %3
    return ...
  })";
  EXPECT_EQ(fused(graph, "%4"), "[keep %2, store %4]");
  EXPECT_EQ(fused(graph, "%2, %4"), "[store %2, store %4]");
}

TEST(Fuse, SiblingsJoinOnlyIfTheyReadTheSameElements) {
  const char* const graph = R"(graph(%0: f32[s0, 64]{64, 1}, %1: f32[s0, 64]{64, 1}) {
    %2: f32[s0, 64] = load %0
    %3: f32[s0, 1] = reduce min %2 [1]
    %4: f32[s0, 1]{1, 1} = materialize %3
    %5: f32[s0, 64] = load ...
    %6: f32[s0, 1] = reduce max %5 [1]
    %7: f32[s0, 1]{1, 1} = materialize %6
    return %4, %7
  })";
  EXPECT_EQ(fused(graph, "%0"), "[store %4, store %7]");
  EXPECT_EQ(fused(graph, "%1"), "[store %4] [store %7]");
}

TEST(Fuse, FoldJoinsAReductionOfItsRowsButNotItsOwnUser) {
  EXPECT_EQ(fused(R"(graph(%0: f32[4, 64]{64, 1}) {
    %1: f32[4, 64] = load %0
    %2: f32[4, 1] = reduce max %1 [1]
    %3: f32[4, 1]{1, 1} = materialize %2
    %4: f32[4, 64] = fold add %1
    %5: f32[4, 64]{64, 1} = materialize %4
    %6: f32[4, 64] = load %5
    %7: f32[4, 64] = abs %6
    %8: f32[4, 64]{64, 1} = materialize %7
    return %3, %8
  })"),
            "[store %3, store %5] [store %8]");
}

TEST(Fuse, SumsOverThePartsOfFoldsShareAKernel) {
  EXPECT_EQ(fused(R"(graph(%0: f32[s0, 64]{64, 1}) {
    %1: f32[s0, 64] = load %0
    %2: f32[4, 64] = fold add %1
    %3: f32[4, 64]{64, 1} = materialize %2
    %4: f32[4, 64] = load %3
    %5: f32[1, 64] = reduce add %4 [0]
    %6: f32[1, 64]{64, 1} = materialize %5
    %7: f32[4, 64] = fold max %1
    %8: f32[4, 64]{64, 1} = materialize %7
    %9: f32[4, 64] = load %8
    %10: f32[1, 64] = reduce max %9 [0]
    %11: f32[1, 64]{64, 1} = materialize %10
    return %6, %11
  })"),
            "[store %3, store %8] [store %6, store %11]");
}

TEST(Fuse, CallInBetweenMovesAheadUnlessItNeedsTheFirstKernelOrIsOrdered) {
  const char* const graph = R"(graph(%0: f32[64]{1}) {
    %1: f32[64] = load %0
    %2: f32[64]{1} = materialize %1
    %3: f32[64]{1} = call "sort" ...
    %4: f32[64] = load %2
    %5: f32[64] = load %3
    %6: f32[64] = add %4, %5
    %7: f32[64]{1} = materialize %6
    return %7
  })";
  EXPECT_EQ(fused(graph, "%0 ($0)"), "sort [keep %2, store %7]");
  EXPECT_EQ(fused(graph, "%2 ($0)"), "[store %2] sort [store %7]");
  EXPECT_EQ(fused(graph, "%0 ($0) !ordered"), "[store %2] sort [store %7]");
}

TEST(Fuse, ReadsStayOnTheirSidesOfAWrite) {
  const char* const graph = R"(graph(%0: f32[64]{1}, %1: f32[64]{1}) {
    %2: f32[64] = load %0
    %3: f32[64]{1} = materialize %2
    %4: f32[8]{1} = view ... [16]
    %5: f32[8] = constant (0.0)
    write %4, %5 [i0]
    %6: f32[64] = load %0
    %7: f32[64]{1} = materialize %6
    return %3, %7
  })";
  EXPECT_EQ(fused(graph, "%0"), "[store %3] [store %0] [store %7]");
  EXPECT_EQ(fused(graph, "%1"), "[store %3, store %7] [store %1]");
}

TEST(Fuse, ReadThatMovesAheadTakesTheWriteAndEarlierReadsWithIt) {
  const char* const graph = R"(graph(%0: f32[64]{1}, %1: f32[64]{1}) {
    %2: f32[64] = load %1
    %3: f32[64]{1} = materialize %2
    %4: f32[64]{1} = call "sort" %0 ($0)
    %5: f32[8] = constant (0.0)
    write %0, %5 [i0 + 16]
    %6: f32[64] = load ...
    %7: f32[64] = add %2, %6
    %8: f32[64]{1} = materialize %7
    return %3, %4, %8
  })";
  EXPECT_EQ(fused(graph, "%0"), "sort [store %0] [store %3, store %8]");
  EXPECT_EQ(fused(graph, "%1"), "[store %3, store %8] sort [store %0]");
}

TEST(Fuse, RandomCallsKeepTheirOrder) {
  const char* const graph = R"(graph(%0: f32[64]{1}) {
    %1: f32[64] = load %0
    %2: f32[64]{1} = materialize %1
    %3: f32[64]{1} = call "first" %2 ($0) ...
    %4: f32[64]{1} = call "second" () !random
    %5: f32[64] = load %4
    %6: f32[64] = add %1, %5
    %7: f32[64]{1} = materialize %6
    return %3, %7
  })";
  EXPECT_EQ(fused(graph, "!random"), "[store %2] first second [store %7]");
  EXPECT_EQ(fused(graph, ""), "second [store %2, store %7] first");
}

KernelCall only_kernel(std::string_view text) {
  const Graph graph = parse_graph(text);
  const Schedule schedule = fuse(graph);
  EXPECT_EQ(schedule.size(), 1U);
  KernelCall call = generate_kernel(graph, std::get<Group>(schedule.at(0)));
  verify(call.kernel);
  return call;
}

TEST(CanonicalKernels, ShapesSymbolsOffsetsAndConstantsAreNoPartOfTheText) {
  const KernelCall flat = only_kernel(R"(graph(%0: f32[s0]{1}, %1: f32[32*s0]{1}) {
    %2: f32[32*s0] = load %1
    %3: f32[32*s0] = constant (0.5)
    %4: f32[32*s0] = mul %2, %3
    %5: f32[32*s0]{1} = materialize %4
    return %5
  })");
  const KernelCall transposed = only_kernel(R"(graph(%0: f32[s4]{1}, %1: int(s5)) {
    %2: f32[32, s5]{1, 32} = view %0 [1024]
    %3: f32[32, s5] = constant (3.0)
    %4: f32[32, s5] = load %2
    %5: f32[32, s5] = mul %4, %3
    %6: f32[32, s5]{1, 32} = materialize %5
    return %6
  })");
  EXPECT_EQ(to_string(flat.kernel), to_string(transposed.kernel));
  EXPECT_EQ(join(transposed.sizes), "s5");
  EXPECT_EQ(join(transposed.scalars), "3.0");
  EXPECT_EQ(transposed.buffers.at(0).offset, 1024);
}

TEST(CanonicalKernels, FoldIsAStoreThatCombines) {
  const KernelCall call = only_kernel(R"(graph(%0: f32[s0, 64]{64, 1}) {
    %1: f32[s0, 64] = load %0
    %2: f32[5, 64] = fold add %1
    %3: f32[5, 64]{64, 1} = materialize %2
    return %3
  })");
  EXPECT_EQ(to_string(call.kernel),
            R"(kernel buffers [f32, out f32] sizes 1 arguments [] outer [s0] inner [64] parts 5 {
  %0: f32 = load b0[64*i0 + i1]
  store add b1[i1], %0
}
)");
}

TEST(CanonicalKernels, AxisIsSplitToRemoveADivisionAndAnOffsetMovesIntoTheAddress) {
  const KernelCall call = only_kernel(R"(graph(%0: f32[s0, 768]{768, 1}, %1: f32[1024]{1}) {
    %2: f32[s0, 768] = load %0
    %3: f32[1024] = load %1
    %4: f32[s0, 768] = reindex %3 [i1 + 19]
    %5: f32[s0, 768] = add %2, %4
    %6: f32[s0, 768]{768, 1} = materialize %5
    return %6
  })");
  EXPECT_EQ(to_string(call.kernel),
            R"(kernel buffers [f32, f32, out f32] sizes 1 arguments [] outer [s0, 768] inner [] {
  %0: f32 = load b0[768*i0 + i1]
  %1: f32 = load b1[i1]
  %2: f32 = add %0, %1
  store b2[768*i0 + i1], %2
}
)");
  EXPECT_EQ(call.buffers.at(1).offset, 19);
}

}  // namespace
}  // namespace ferrite
