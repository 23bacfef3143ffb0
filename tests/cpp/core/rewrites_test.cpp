#include <gtest/gtest.h>

#include <algorithm>

#include "graph/text.h"
#include "graph/verify.h"
#include "passes/common_subexpressions.h"
#include "passes/dead_code.h"
#include "passes/realize.h"
#include "passes/simplify.h"
#include "passes/split_reductions.h"
#include "support/format.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

using Pass = std::function<Graph(const Graph&)>;

/// Values are numbered anew on reading, so `after` may keep the names of `before`.
void expect_rewrite(const Pass& pass, std::string_view before, std::string_view after) {
  const Graph result = pass(parse_graph(before));
  verify(result);
  EXPECT_EQ(to_string(result), to_string(parse_graph(after)));
}

void expect_unchanged(const Pass& pass, std::string_view text) { expect_rewrite(pass, text, text); }

Costs small_processor(Device /*device*/) {
  return {.broadcast_budget = 3,
          .gather_cost = 2,
          .enough_rows = 8,
          .shortest_row_part = 1024,
          .enough_columns = 64,
          .shortest_column_part = 128,
          .narrowest_columns = 16,
          .shortest_parted_row = 16,
          .widened_columns = 64,
          .most_fold_parts = 4,
          .longest_folded_row = 16,
          .fewest_scan_parts = 4};
}

Graph simplified(const Graph& graph) { return eliminate_dead_code(simplify(graph)); }
Graph split(const Graph& graph) { return simplified(split_reductions(graph, small_processor)); }
Graph realized(const Graph& graph) { return realize(graph, small_processor); }

TEST(Simplify, ReindexingsComposeAndAnIdentityVanishes) {
  expect_rewrite(simplified, R"(graph(%0: f32[s0, 8]{8, 1}) {
    %1: f32[s0, 8] = load %0
    %2: f32[8*s0] = reindex %1 [i0/8, i0 % 8]
    %3: f32[s0, 8] = reindex %2 [8*i0 + i1]
    %4: f32[s0] = reindex %2 [8*i0 + 3]
    %5: f32[s0, 8]{8, 1} = materialize %3
    %6: f32[s0]{1} = materialize %4
    return %5, %6
  })",
                 R"(graph(%0: f32[s0, 8]{8, 1}) {
    %1: f32[s0, 8] = load %0
    %4: f32[s0] = reindex %1 [i0, 3]
    %5: f32[s0, 8]{8, 1} = materialize %1
    %6: f32[s0]{1} = materialize %4
    return %5, %6
  })");
}

TEST(Simplify, PuttingElementsBackIsDroppedUnlessTheyHaveChangedSince) {
  expect_rewrite(simplified, R"(graph(%0: f32[4, 8]{8, 1}) {
    %1: f32[8]{1} = view %0 [16]
    %2: f32[8] = load %1
    write %0, %2 [2, i0]
    return
  })",
                 "graph(%0: f32[4, 8]{8, 1}) { return }");
  expect_unchanged(simplified, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (0.0)
    write %0, %2 [i0]
    write %0, %1 [i0]
    return
  })");
}

TEST(Simplify, TransposeOfASquareIsNoIdentity) {
  expect_unchanged(simplified, R"(graph(%0: f32[8, 8]{8, 1}) {
    %1: f32[8, 8] = load %0
    %2: f32[8, 8] = reindex %1 [i1, i0]
    %3: f32[8, 8]{8, 1} = materialize %2
    return %3
  })");
}

TEST(Simplify, OnlyUndecidedGuardsStay) {
  expect_rewrite(simplified, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (0.0)
    %3: f32[8] = overlay %1, %2 [i0, 7 - i0]
    %4: f32[8] = overlay %1, %2 [i0 - 8, i0 - 8]
    %5: f32[8] = overlay %3, %4 [i0 - 1, i0 - 1, 8 - i0]
    %6: f32[8]{1} = materialize %5
    return %6
  })",
                 R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (0.0)
    %5: f32[8] = overlay %1, %2 [i0 - 1, i0 - 1]
    %6: f32[8]{1} = materialize %5
    return %6
  })");
}

TEST(Simplify, WideningBeforeACastIsSkipped) {
  expect_rewrite(simplified, R"(graph(%0: f16[8]{1}) {
    %1: f16[8] = load %0
    %2: f32[8] = cast %1
    %3: bf16[8] = cast %2
    %4: bf16[8]{1} = materialize %3
    return %4
  })",
                 R"(graph(%0: f16[8]{1}) {
    %1: f16[8] = load %0
    %3: bf16[8] = cast %1
    %4: bf16[8]{1} = materialize %3
    return %4
  })");
}

TEST(Simplify, CastThatRoundsStays) {
  expect_unchanged(simplified, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f16[8] = cast %1
    %3: f32[8] = cast %2
    %4: f32[8]{1} = materialize %3
    return %4
  })");
}

TEST(Simplify, ExactProductsAndQuotientsGetCheaper) {
  expect_rewrite(simplified, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (1.0)
    %3: f32[8] = mul %2, %1
    %4: f32[8] = constant (4.0)
    %5: f32[8] = div %3, %4
    %6: f32[8]{1} = materialize %5
    return %6
  })",
                 R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %4: f32[8] = constant (0.25)
    %5: f32[8] = mul %1, %4
    %6: f32[8]{1} = materialize %5
    return %6
  })");
}

TEST(Simplify, ArithmeticThatCouldChangeABitStays) {
  expect_unchanged(simplified, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (3.0)
    %3: f32[8] = div %1, %2  # a third is not exact
    %4: f32[8] = constant (0.0)
    %5: f32[8] = add %3, %4  # turns -0 into 0
    %6: f32[8] = mul %5, %4  # keeps NaN
    %7: f32[8]{1} = materialize %6
    return %7
  })");
}

TEST(Simplify, CopyThatNobodyCanTellFromItsSourceIsAView) {
  expect_rewrite(simplified, R"(graph() {
    %0: f32[4, 8]{8, 1} = call "make" ()
    %1: f32[4, 8] = load %0
    %2: f32[8, 4] = reindex %1 [i1, i0]
    %3: f32[8, 4]{1, 8} = materialize %2
    call "print" %3 ($0) !ordered
    return
  })",
                 R"(graph() {
    %0: f32[4, 8]{8, 1} = call "make" ()
    %3: f32[8, 4]{1, 8} = view %0 [0]
    call "print" %3 ($0) !ordered
    return
  })");
}

TEST(Simplify, CopyThatIsLaidOutAnewWrittenOrReturnedStays) {
  expect_unchanged(simplified, R"(graph() {
    %0: f32[4, 8]{8, 1} = call "make" ()
    %1: f32[4, 8] = load %0
    %2: f32[4, 8]{1, 4} = materialize %1
    call "print" %2 ($0) !ordered
    %3: f32[4, 8]{8, 1} = materialize %1
    call "fill" %3 ($0) !mutating
    %4: f32[4, 8]{8, 1} = materialize %1
    return %4
  })");
}

TEST(CommonSubexpressions, EqualFormulasAreSharedButReturnedBuffersAreNot) {
  expect_rewrite(eliminate_common_subexpressions, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = exp %1
    %3: f32[8] = load %0
    %4: f32[8] = exp %3
    %5: f32[8]{1} = materialize %2
    %6: f32[8]{1} = materialize %4
    return %5, %6
  })",
                 R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = exp %1
    %5: f32[8]{1} = materialize %2
    %6: f32[8]{1} = materialize %2
    return %5, %6
  })");
}

TEST(CommonSubexpressions, ConstantsAreComparedByTheirBits) {
  expect_rewrite(eliminate_common_subexpressions, R"(graph() {
    %0: f32[8] = constant (0.0)
    %1: f32[8] = constant (-0.0)
    %2: f32[8] = constant (nan)
    %3: f32[8] = constant (nan)
    return
  })",
                 R"(graph() {
    %0: f32[8] = constant (0.0)
    %1: f32[8] = constant (-0.0)
    %2: f32[8] = constant (nan)
    return
  })");
}

TEST(CommonSubexpressions, CallsAndLoadsOfWrittenMemoryStayApart) {
  expect_unchanged(eliminate_common_subexpressions, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[4]{1} = view %0 [4]
    %3: f32[4] = constant (0.0)
    write %2, %3 [i0]
    %4: f32[8] = load %0
    %5: f32[8]{1} = call "make" ()
    %6: f32[8]{1} = call "make" ()
    return
  })");
}

TEST(DeadCode, WhatNoOutputNeedsIsDropped) {
  expect_rewrite(eliminate_dead_code, R"(graph(%0: f32[8]{1}, %1: f32[8]{1}) {
    %2: f32[8] = load %0
    %3: f32[8] = exp %2
    %4: f32[8]{1} = materialize %3
    %5: f32[8]{1} = call "sort" %4, %1 ($0, $1)
    %6: f32[8]{1} = materialize %2
    return %6
  })",
                 R"(graph(%0: f32[8]{1}, %1: f32[8]{1}) {
    %2: f32[8] = load %0
    %6: f32[8]{1} = materialize %2
    return %6
  })");
}

TEST(DeadCode, EffectsAndWhatTheyNeedStay) {
  expect_unchanged(eliminate_dead_code, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = constant (2.0)
    write %0, %1 [i0]
    %2: int(n0), %3: int(n1) = draw !random
    %4: f32[8]{1} = call "make" ()
    %5: f32[8]{1} = call "check" %4 ($0) !ordered
    call "fill" %0 ($0) !mutating
    return
  })");
}

TEST(SplitReductions, ColumnsAreFoldedOnlyWhereTheirRowsAreReducedToo) {
  const auto folds = [](int columns, std::string_view reduced) {
    const Graph result = split(parse_graph(format(R"(graph(%0: f32[s0, {0}]{{{0}, 1}}, %1: f32[s0, {0}]{{{0}, 1}}) {{
      %2: f32[s0, {0}] = load %0
      %3: f32[s0, {0}] = load %1
      %4: f32[s0, {0}] = exp {1}
      %5: f32[s0, 1] = reduce max %4 [1]
      %6: f32[s0, 1]{{1, 1}} = materialize %5
      %7: f32[s0, {0}] = abs %2
      %8: f32[1, {0}] = reduce add %7 [0]
      %9: f32[1, {0}]{{{0}, 1}} = materialize %8
      return %6, %9
    }})",
                                                  columns, reduced)));
    verify(result);
    return std::ranges::count(result.nodes, Op::fold, &Node::op);
  };
  EXPECT_EQ(folds(16, "%2"), 1);
  EXPECT_EQ(folds(16, "%3"), 0);
  EXPECT_EQ(folds(17, "%2"), 0);
}

TEST(SplitReductions, ColumnsOfUnknownLengthAndNumberAreWidenedAtRunTime) {
  const Graph result = split(parse_graph(R"(graph(%0: f32[s0, s1]{s1, 1}) {
    %1: f32[s0, s1] = load %0
    %2: f32[1, s1] = reduce add %1 [0]
    %3: f32[1, s1]{s1, 1} = materialize %2
    return %3
  })"));
  verify(result);
  const auto first_results = [&](int64_t rows, int64_t columns) {
    const Type& type = result.types[std::ranges::find(result.nodes, Op::reduce, &Node::op)->result()];
    return evaluate(product(type.sizes), [&](const Atom& size) { return size.id == 0 ? rows : columns; });
  };
  EXPECT_EQ(first_results(100000, 3), 72);
  EXPECT_EQ(first_results(100000, 1000), 8000);
  EXPECT_EQ(first_results(100, 3), 0);
}

TEST(SplitReductions, OneLongRowIsReducedInParts) {
  expect_rewrite(split, R"(graph(%0: f32[8192]{1}) {
    %1: f32[8192] = load %0
    %2: f32[1] = reduce add %1 [0]
    %3: f32[1]{1} = materialize %2
    return %3
  })",
                 R"(graph(%0: f32[8192]{1}) {
    %1: f32[8192] = load %0
    %2: f32[8, 1024, 1] = reindex %1 [1024*i0 + i1]
    %3: f32[8, 1, 1] = reduce add %2 [1]
    %4: f32[1, 8, 1] = reindex %3 [i1, 0, 0]
    %5: f32[1, 1, 1] = reduce add %4 [1]
    %6: f32[1] = reindex %5 [0, 0, 0]
    %7: f32[1]{1} = materialize %6
    return %7
  })");
}

TEST(SplitReductions, WhatThePartsLeaveOverIsReducedToo) {
  expect_rewrite(split, R"(graph(%0: f32[8195]{1}) {
    %1: f32[8195] = load %0
    %2: f32[1] = reduce max %1 [0]
    %3: f32[1]{1} = materialize %2
    return %3
  })",
                 R"(graph(%0: f32[8195]{1}) {
    %1: f32[8195] = load %0
    %2: f32[8, 1024, 1] = reindex %1 [1024*i0 + i1]
    %3: f32[8, 1, 1] = reduce max %2 [1]
    %4: f32[1, 8, 1] = reindex %3 [i1, 0, 0]
    %5: f32[1, 1, 1] = reduce max %4 [1]
    %6: f32[1, 3, 1] = reindex %1 [i1 + 8192]
    %7: f32[1, 1, 1] = reduce max %6 [1]
    %8: f32[1, 1, 1] = max %5, %7
    %9: f32[1] = reindex %8 [0, 0, 0]
    %10: f32[1]{1} = materialize %9
    return %10
  })");
}

TEST(SplitReductions, ColumnsComeBeforeShortRowsThatAKeptDimensionParts) {
  expect_rewrite(split, R"(graph(%0: f32[64, 32, 4]{128, 4, 1}) {
    %1: f32[64, 32, 4] = load %0
    %2: f32[1, 32, 1] = reduce add %1 [0, 2]
    %3: f32[1, 32, 1]{32, 1, 1} = materialize %2
    return %3
  })",
                 R"(graph(%0: f32[64, 32, 4]{128, 4, 1}) {
    %1: f32[64, 32, 4] = load %0
    %2: f32[1, 32, 4] = reduce add %1 [0]
    %3: f32[1, 32, 1] = reduce add %2 [2]
    %4: f32[1, 32, 1]{32, 1, 1} = materialize %3
    return %4
  })");
}

TEST(SplitReductions, EnoughRowsOrAShortOneStayWhole) {
  expect_unchanged(split, R"(graph(%0: f32[8, 8192]{8192, 1}, %1: f32[1024]{1}) {
    %2: f32[8, 8192] = load %0
    %3: f32[8, 1] = reduce add %2 [1]
    %4: f32[8, 1]{1, 1} = materialize %3
    %5: f32[1024] = load %1
    %6: f32[1] = reduce add %5 [0]
    %7: f32[1]{1} = materialize %6
    return %4, %7
  })");
}

TEST(Realize, ReductionsAndDearBroadcastValuesGetBuffers) {
  expect_rewrite(realized, R"(graph(%0: f32[4, 64]{64, 1}) {
    %1: f32[4, 64] = load %0
    %2: f32[4, 1] = reduce add %1 [1]
    %3: f32[4, 1] = log %2
    %4: f32[4, 64] = reindex %3 [i0, 0]
    %5: f32[4, 64]{64, 1} = materialize %4
    return %5
  })",
                 R"(graph(%0: f32[4, 64]{64, 1}) {
    %1: f32[4, 64] = load %0
    %2: f32[4, 1] = reduce add %1 [1]
    %10: f32[4, 1]{1, 1} = materialize %2
    %11: f32[4, 1] = load %10
    %3: f32[4, 1] = log %11
    %12: f32[4, 1]{1, 1} = materialize %3
    %13: f32[4, 1] = load %12
    %4: f32[4, 64] = reindex %13 [i0, 0]
    %5: f32[4, 64]{64, 1} = materialize %4
    return %5
  })");
}

TEST(Realize, ValueThatIsPaddedAnywayIsReadFromItsPaddedCopy) {
  const auto without_leftovers = [](const Graph& graph) { return eliminate_dead_code(realized(graph)); };
  expect_rewrite(without_leftovers, R"(graph(%0: f32[6]{1}) {
    %1: f32[6] = load %0
    %2: f32[6] = lgamma %1
    %3: f32[8] = constant (0.0)
    %4: f32[8] = overlay %2, %3 [i0, -i0 + 5]
    %5: f32[8]{1} = materialize %4
    %6: f32[6] = neg %2
    %7: f32[6]{1} = materialize %6
    return %5, %7
  })",
                 R"(graph(%0: f32[6]{1}) {
    %1: f32[6] = load %0
    %2: f32[6] = lgamma %1
    %3: f32[8] = constant (0.0)
    %4: f32[8] = overlay %2, %3 [i0, -i0 + 5]
    %5: f32[8]{1} = materialize %4
    %10: f32[8] = load %5
    %11: f32[6] = reindex %10 [i0]
    %6: f32[6] = neg %11
    %7: f32[6]{1} = materialize %6
    return %5, %7
  })");
}

TEST(Realize, CheapBroadcastValueAndDearValueUsedOnceStayFormulas) {
  expect_unchanged(realized, R"(graph(%0: f32[4]{1}) {
    %1: f32[4] = load %0
    %2: f32[4] = neg %1
    %3: f32[4, 64] = reindex %2 [i0]
    %4: f32[4, 64] = pow %3, %3
    %5: f32[4, 64] = neg %4
    %6: f32[4, 64]{64, 1} = materialize %5
    return %6
  })");
}

TEST(Realize, ValueIsSavedBeforeItsSourceIsOverwritten) {
  expect_rewrite(realized, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = constant (0.0)
    write %0, %2 [i0]
    %3: f32[8]{1} = materialize %1
    return %3
  })",
                 R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %3: f32[8]{1} = materialize %1
    %10: f32[8] = load %3
    %2: f32[8] = constant (0.0)
    write %0, %2 [i0]
    return %3
  })");
}

TEST(Realize, ReversalInPlaceGoesThroughABuffer) {
  expect_rewrite(realized, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = reindex %1 [7 - i0]
    write %0, %2 [i0]
    return
  })",
                 R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = reindex %1 [7 - i0]
    %10: f32[8]{1} = materialize %2
    %11: f32[8] = load %10
    write %0, %11 [i0]
    return
  })");
}

TEST(Realize, ElementwiseUpdateInPlaceNeedsNoBuffer) {
  expect_unchanged(realized, R"(graph(%0: f32[8]{1}) {
    %1: f32[8] = load %0
    %2: f32[8] = neg %1
    write %0, %2 [i0]
    return
  })");
}

}  // namespace
}  // namespace ferrite
