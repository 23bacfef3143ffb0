#include "cpu/indexing.h"

#include <cstdlib>
#include <limits>
#include <numeric>

#include "cpu/notation.h"
#include "symbolic/bounds.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

/// Strides up to this keep all deltas below `kFarFromZero`, and the sum of the two fits 32 bits.
constexpr int64_t kSmallStride = 1U << 22U;
constexpr int64_t kFarFromZero = 1U << 30U;

/// Sums and products may wrap around on the way, but not what is divided or compared.
bool computes_in_32_bits(const Expr& expr) {
  const auto fits = [](const Expr& part) {
    return provably_le(std::numeric_limits<int32_t>::min(), part) &&
           provably_le(part, std::numeric_limits<int32_t>::max());
  };
  bool all_fit = fits(expr);
  for_each_atom(expr, [&](const Atom& atom) {
    all_fit = all_fit && (atom.is_symbol() || (fits(atom.left) && fits(atom.right)));
  });
  return all_fit;
}

/// As `floor_div` in symbolic/division.h. It never traps.
Value floor_divide(const Atom& division, Value a, Value b) {
  const Value zero = like(a, 0);
  if (provably_nonnegative(division.right)) {
    // Rounding down commutes with flipping all bits, which makes a negative dividend positive.
    const DType as_unsigned = a.dtype == DType::i64 ? DType::u64 : DType::u32;
    const Value flip = provably_nonnegative(division.left) ? zero : a >> ((8 * byte_size(a.dtype)) - 1);
    const Value quotient = reinterpret(a ^ flip, as_unsigned) / reinterpret(max(b, 1), as_unsigned);
    return select(equal(b, 0), zero, reinterpret(quotient, a.dtype) ^ flip);
  }
  const Value is_trivial = equal(b, 0) | equal(b, -1);
  const Value divisor = select(is_trivial, like(b, 1), b);
  const Value quotient = a / divisor;
  const Value remainder = a - (quotient * divisor);
  return select(is_trivial, a * b, quotient - convert(differs(remainder, 0) & ((remainder ^ b) < 0), a.dtype));
}

}  // namespace

/// The algebra for `translate`.
struct Indices::Arithmetic {
  const Indices* place;
  DType dtype;
  bool all_lanes;

  [[nodiscard]] Value constant(int64_t number) const { return place->builder_->constant(number, dtype); }
  static Value add(Value a, Value b) { return a + b; }
  static Value mul(Value a, Value b) { return a * b; }

  [[nodiscard]] Value symbol(const Atom& atom) const {
    const Value value = convert(atom.is_index() ? place->indices_.at(atom.id) : place->sizes_.at(atom.id), dtype);
    const bool is_vector_axis = all_lanes && atom.is_index() && atom.id == place->vector_axis_;
    return is_vector_axis ? value + place->builder_->lane_numbers(place->lanes_, dtype) : value;
  }

  [[nodiscard]] Value apply(const Atom& atom, Value a, Value b) const {
    if (atom.kind != Atom::Kind::floor_div) return atom.kind == Atom::Kind::min ? min(a, b) : max(a, b);
    const auto hoisted = place->divisions_.find(atom);
    return hoisted == place->divisions_.end() ? floor_divide(atom, a, b) : convert(hoisted->second, dtype);
  }
};

Value LaneOffsets::sum() const { return base + convert(deltas, DType::i64); }

void Indices::set_consecutive(int id, Value first, int lanes, int64_t alignment) {
  set(id, first);
  if (lanes == 1) return;
  vector_axis_ = id;
  lanes_ = lanes;
  alignment_ = alignment;
}

bool Indices::varies(const Expr& expr) const {
  bool found = false;
  for_each_atom(expr, [&](const Atom& atom) {
    found = found || (atom.is_index() && (atom.id == vector_axis_ || !indices_.at(atom.id).is_uniform()));
  });
  return found;
}

void Indices::hoist_divisions(const Expr& expr) {
  for_each_atom(expr, [&](const Atom& atom) {
    if (atom.kind != Atom::Kind::floor_div || divisions_.contains(atom)) return;
    const Expr division(atom);
    bool is_known = true;
    for_each_atom(division,
                  [&](const Atom& part) { is_known = is_known && (!part.is_index() || indices_.contains(part.id)); });
    if (is_known && !varies(division)) divisions_.emplace(atom, uniform(division));
  });
}

Value Indices::uniform(const Expr& expr) const {
  Arithmetic arithmetic{.place = this, .dtype = DType::i64, .all_lanes = false};
  return translate(expr, arithmetic);
}

LaneOffsets Indices::per_lane(const Expr& expr) const {
  std::vector<Term> terms;
  for (const Term& term : expr.terms()) {
    if (varies(Expr(0, {term}))) terms.push_back(term);
  }
  const Expr varying(0, std::move(terms));
  if (varying == 0) return {.base = uniform(expr), .deltas = builder_->constant(0), .stride = 0};

  bool has_gathered_index = false;
  for_each_atom(varying,
                [&](const Atom& atom) { has_gathered_index |= atom.is_index() && !indices_.at(atom.id).is_uniform(); });
  if (const std::optional<Expr> stride = stride_along(varying, vector_axis_); stride && !has_gathered_index) {
    const bool is_small = stride->is_constant() && std::abs(stride->constant()) <= kSmallStride;
    const DType dtype = is_small ? DType::i32 : DType::i64;
    return {.base = uniform(expr),
            .deltas = builder_->lane_numbers(lanes_, dtype) * convert(uniform(*stride), dtype),
            .stride = is_small ? std::optional(stride->constant()) : std::nullopt};
  }
  if (const Atom* division = varying.as_atom(); division != nullptr && division->kind == Atom::Kind::floor_div) {
    const Atom* index = division->left.as_atom();
    const int64_t repeats = division->right.is_constant() ? division->right.constant() : 0;
    if (index != nullptr && index->is_index() && index->id == vector_axis_ && repeats > 1 &&
        std::gcd(alignment_, lanes_) % repeats == 0) {
      const Value lanes = builder_->lane_numbers(lanes_, DType::i32);
      return {.base = uniform(expr), .deltas = lanes / repeats, .repeats = static_cast<int>(repeats)};
    }
  }
  Arithmetic arithmetic{
      .place = this, .dtype = computes_in_32_bits(varying) ? DType::i32 : DType::i64, .all_lanes = true};
  return {.base = uniform(expr - varying), .deltas = translate(varying, arithmetic)};
}

Value Indices::is_nonnegative(const Expr& expr) const {
  const LaneOffsets offsets = per_lane(expr);
  if (offsets.stride.value_or(0) == 0) return offsets.sum() >= 0;
  return offsets.deltas > convert(min(max(~offsets.base, -kFarFromZero), kFarFromZero), DType::i32);
}

}  // namespace ferrite::cpu
