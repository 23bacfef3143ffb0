#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"
#include "symbolic/division.h"
#include "symbolic/shape.h"
#include "symbolic/text.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// Those of `i0`, `i1` and `i2`.
Shape extents() { return {6, Expr::size(0), 4 * Expr::size(0) + Expr::size(1)}; }

Expr parse(std::string_view text) {
  Scanner in(text);
  Expr expr = parse_expr(in, extents());
  in.expect_end();
  return expr;
}

constexpr auto kSymbols = std::to_array<const char*>({"s0", "s1", "n2", "i0", "i1", "i2"});
constexpr int kFirstIndex = 3;
/// A value for each of `kSymbols`.
using Point = std::array<int64_t, kSymbols.size()>;

int64_t value_at(const Point& point, const Expr& expr) {
  return evaluate(expr, [&](const Atom& atom) { return point.at(atom.id + (atom.is_index() ? kFirstIndex : 0)); });
}

/// Wrong bounds show at the ends of a range, so every corner is here.
std::vector<Point> points() {
  std::vector<Point> all;
  for (const auto& [s0, s1, n2] : {std::array{1, 0, -1}, {1, 7, 0}, {2, 1, 5}, {3, 0, -7}, {5, 2, 1}, {8, 4, -3}}) {
    const int last = (4 * s0) + s1 - 1;
    for (int i0 : {0, 2, 5}) {
      for (int i1 : {0, s0 - 1}) {
        for (int i2 : {0, last / 2, last}) all.push_back({s0, s1, n2, i0, i1, i2});
      }
    }
  }
  return all;
}

/// An expression as it was written, which nothing has simplified.
struct Tree {
  enum class Kind : uint8_t { number, symbol, add, sub, mul, div, mod, min, max };
  Kind kind;
  int leaf = 0;
  std::vector<Tree> operands;
};
using Kind = Tree::Kind;

int pick(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

/// Shallow enough that no value overflows.
Tree random_tree(int depth = 3) {
  if (depth == 0 || pick(0, 5) == 0) {
    return pick(0, 2) == 0 ? Tree{Kind::number, pick(-3, 8)} : Tree{Kind::symbol, pick(0, length(kSymbols) - 1)};
  }
  const auto kind = static_cast<Kind>(pick(static_cast<int>(Kind::add), static_cast<int>(Kind::max)));
  return {kind, 0, {random_tree(depth - 1), random_tree(depth - 1)}};
}

std::string text_of(const Tree& tree) {
  if (tree.operands.empty()) return tree.kind == Kind::number ? to_string(tree.leaf) : kSymbols.at(tree.leaf);
  constexpr auto kPatterns = std::to_array<const char*>(
      {"", "", "({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} % {})", "min({}, {})", "max({}, {})"});
  return format(kPatterns.at(static_cast<size_t>(tree.kind)), text_of(tree.operands[0]), text_of(tree.operands[1]));
}

Expr simplified(const Tree& tree) {
  RC_LOG() << text_of(tree) << '\n';
  return parse(text_of(tree));
}

/// Nothing where a divisor is zero, which the simplifier may assume not to happen.
std::optional<int64_t> naive_value(const Point& point, const Tree& tree) {
  if (tree.operands.empty()) return tree.kind == Kind::number ? tree.leaf : point.at(tree.leaf);
  const std::optional<int64_t> a = naive_value(point, tree.operands[0]);
  const std::optional<int64_t> b = naive_value(point, tree.operands[1]);
  if (!a || !b) return std::nullopt;
  if (tree.kind == Kind::add) return *a + *b;
  if (tree.kind == Kind::sub) return *a - *b;
  if (tree.kind == Kind::mul) return *a * *b;
  if (tree.kind == Kind::min) return std::min(*a, *b);
  if (tree.kind == Kind::max) return std::max(*a, *b);
  if (*b == 0) return std::nullopt;
  const auto quotient = static_cast<int64_t>(std::floor(static_cast<double>(*a) / static_cast<double>(*b)));
  return tree.kind == Kind::div ? quotient : *a - (*b * quotient);
}

std::vector<std::pair<Point, int64_t>> naive_values(const Tree& tree) {
  std::vector<std::pair<Point, int64_t>> values;
  for (const Point& point : points()) {
    if (const std::optional<int64_t> value = naive_value(point, tree)) values.emplace_back(point, *value);
  }
  RC_PRE(!values.empty());
  return values;
}

RC_GTEST_PROP(Symbolic, SimplifyingKeepsTheValue, ()) {
  const Tree tree = random_tree();
  const Expr expr = simplified(tree);
  for (const auto& [point, value] : naive_values(tree)) RC_ASSERT(value_at(point, expr) == value);
}

RC_GTEST_PROP(Symbolic, WhatIsProvablyNonnegativeIsNeverNegative, ()) {
  const Tree tree = random_tree();
  const Expr expr = simplified(tree);
  // The tightest claim that is false.
  const int64_t least = std::ranges::min(mapped(naive_values(tree), [](const auto& at) { return at.second; }));
  RC_ASSERT_FALSE(provably_nonnegative(expr - least - 1));
}

RC_GTEST_PROP(Symbolic, KnownFactorDividesEveryValue, ()) {
  const Tree tree{Kind::mul, 0, {random_tree(), {Kind::number, pick(-4, 4)}}};
  const int64_t factor = known_factor(simplified(tree));
  for (const auto& [point, value] : naive_values(tree)) RC_ASSERT((factor == 0 ? value : value % factor) == 0);
}

RC_GTEST_PROP(Symbolic, ExactQuotientLeavesNoRemainder, ()) {
  const Tree divisor = random_tree(1);
  const Tree multiple{Kind::mul, 0, {random_tree(2), divisor}};
  const Tree dividend = pick(0, 3) == 0 ? multiple : Tree{Kind::add, 0, {multiple, random_tree(1)}};
  const Expr by = simplified(divisor);
  const std::optional<Expr> quotient = exact_quotient(simplified(dividend), by);
  RC_PRE(quotient.has_value());
  const Expr product = quotient.value_or(0) * by;
  for (const auto& [point, value] : naive_values(dividend)) RC_ASSERT(value_at(point, product) == value);
}

RC_GTEST_PROP(Symbolic, StrideIsTheGrowthPerStep, ()) {
  const int id = pick(0, 2);
  const Tree scaled{Kind::mul, 0, {{Kind::symbol, kFirstIndex + id}, random_tree(1)}};
  const Tree tree{Kind::add, 0, {scaled, random_tree(2)}};
  const std::optional<Expr> found = stride_along(simplified(tree), id);
  RC_PRE(found.has_value());
  const Expr stride = found.value_or(0);
  RC_ASSERT_FALSE(has_index(stride));
  for (auto [point, value] : naive_values(tree)) {
    const int64_t steps = std::exchange(point.at(kFirstIndex + id), 0);
    if (const auto first = naive_value(point, tree)) RC_ASSERT(value - *first == steps * value_at(point, stride));
  }
}

RC_GTEST_PROP(Symbolic, SubstitutingIsEvaluatingAtTheReplacements, ()) {
  const Tree tree = random_tree();
  // The remainder keeps a replacement in the range of its index.
  const Index indices = mapped(extents(), [](const Expr& extent) { return simplified(random_tree(1)) % extent; });
  const Expr expr = substitute(simplified(tree), indices);
  for (const Point& point : points()) {
    Point moved = point;
    for (int id = 0; id < length(indices); ++id) moved.at(kFirstIndex + id) = value_at(point, indices[id]);
    if (const auto value = naive_value(moved, tree)) RC_ASSERT(value_at(point, expr) == *value);
  }
}

RC_GTEST_PROP(Symbolic, TextReadsBackAsTheSameExpression, ()) {
  const Tree tree = random_tree();
  const Expr expr = simplified(tree);
  const Expr read = parse(to_string(expr));
  for (const auto& [point, value] : naive_values(tree)) RC_ASSERT(value_at(point, read) == value);
  RC_ASSERT(to_string(read) == to_string(expr));
}

RC_GTEST_PROP(Symbolic, UnravelAndDotUndoEachOther, ()) {
  const Shape sizes =
      mapped(sequence(0, pick(1, 4)), [](int) { return pick(0, 2) == 0 ? Expr::size(pick(0, 1)) : Expr(pick(1, 6)); });
  Order order = sequence(0, length(sizes));
  for (int d = 1; d < length(order); ++d) std::swap(order[d], order[pick(0, d)]);
  RC_LOG() << format("sizes [{}], order [{}]\n", join(sizes), join(order));
  const Shape strides = dense_strides(sizes, order);
  const Expr position = Expr::index(0, product(sizes));
  const Index index = identity_index(sizes);
  RC_ASSERT(to_string(dot(unravel(position, sizes, order), strides)) == to_string(position));
  RC_ASSERT(join(unravel(dot(index, strides), sizes, order)) == join(index));
}

TEST(Symbolic, IdentitiesOfIndexingSimplify) {
  for (const auto& [written, simple] : std::to_array<std::pair<const char*, const char*>>({
           {"(s0 + 1)*(s0 - 1) - s0*s0", "-1"},
           {"(6*i1 + i0)/6", "i1"},
           {"(6*i1 + i0) % 6", "i0"},
           {"(s0*i0 + i1)/s0", "i0"},
           {"(s0*i0 + i1) % s0", "i1"},
           {"4*(i2/4) + i2 % 4", "i2"},
           {"i2/2/3", "i2/6"},
           {"(6*i1 + i0)/12", "i1/2"},
           {"(s0*s1)/s1", "s0"},
           {"-7/2", "-4"},
           {"-7 % 2", "1"},
           {"min(i0, 5)", "i0"},
           {"min(i1, s0)", "i1"},
           {"max(s0, 0)", "s0"},
       })) {
    EXPECT_EQ(to_string(parse(written)), simple) << written;
  }
}

TEST(Symbolic, WhatHoldsOnlyForSomeValuesStays) {
  for (const char* text : {"i0/5", "min(i0, 4)", "max(0, n2)", "2*(s0/2)"}) EXPECT_EQ(to_string(parse(text)), text);
}

// The properties above would also hold for analyses that never answer.
TEST(Symbolic, AnalysesAnswerThePlainCases) {
  EXPECT_TRUE(provably_le(parse("s0*i0 + i1"), parse("6*s0 - 1")));
  EXPECT_EQ(known_factor(parse("12*s0 + 8*i0 + 4")), 4);
  EXPECT_TRUE(exact_quotient(parse("6*s0*s1 + 2*s0"), parse("2*s0")) == parse("3*s1 + 1"));
  EXPECT_TRUE(stride_along(parse("s0*i0 + i1/2"), 0) == parse("s0"));
  EXPECT_FALSE(stride_along(parse("s0*i0 + i1/2"), 1).has_value());
}

}  // namespace
}  // namespace ferrite
