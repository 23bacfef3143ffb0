#include "reference/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "kernel/dependence.h"
#include "kernel/philox.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::reference {
namespace {

using Kind = Statement::Kind;

/// Evaluates statements on demand, and remembers each until the point that it depends on moves.
class Interpreter {
 public:
  Interpreter(const Kernel& kernel, std::span<const int64_t> sizes, std::span<const Value> arguments,
              const Contents& contents)
      : kernel_(kernel),
        sizes_(sizes),
        arguments_(arguments),
        contents_(contents),
        dependences_(find_dependences(kernel)),
        point_(kernel.axes().size()),
        values_(kernel.body.size()),
        computed_at_(kernel.body.size(), -1) {
    result_.buffers.resize(kernel.buffers.size());
    for (int at = 0; at < length(kernel.body); ++at) {
      if (kernel.body[at].kind == Kind::bind) binds_.push_back(at);
    }
  }

  Interpretation run() && {
    for_each_point(kernel_.outer, 0, 0, [&] {
      ++outer_points_;
      // In body order, so that no sweep over the inner axes starts inside another.
      for (int at = 0; at < length(kernel_.body); ++at) {
        const Statement& statement = kernel_.body[at];
        if (statement.kind == Kind::scan) scanned_[&statement] = running_results(statement);
        if (!dependences_[at].per_element && statement.kind != Kind::store) value(at);
      }
      run_effects(false);
      if (!kernel_.inner.empty()) for_each_element([&] { run_effects(true); });
    });
    finish_folds();
    return std::move(result_);
  }

 private:
  void for_each_point(const Shape& extents, int first_axis, int at, const std::function<void()>& visit) {
    if (at == length(extents)) {
      visit();
      return;
    }
    const int64_t extent = number(extents[at]);
    for (int64_t i = 0; i < extent; ++i) {
      point_[first_axis + at] = i;
      for_each_point(extents, first_axis, at + 1, visit);
    }
  }

  void for_each_element(const std::function<void()>& visit) {
    for_each_point(kernel_.inner, length(kernel_.outer), 0, [&] {
      ++elements_;
      visit();
    });
  }

  /// All loads of a point come before its first store.
  void run_effects(bool per_element) {
    for (const bool writes : {false, true}) {
      for (int at = 0; at < length(kernel_.body); ++at) {
        const Statement& statement = kernel_.body[at];
        if (dependences_[at].per_element != per_element) continue;
        if (statement.kind == Kind::bind) value(at);
        if (statement.kind != Kind::store) continue;
        const Value stored = value(statement.operands[0]);
        if (!writes) continue;
        if (kernel_.is_fold(statement)) {
          folded_[{at, fold_offset(statement, part())}].push_back(stored);
          continue;
        }
        Value& place = element(statement);
        place = statement.accumulates()
                    ? apply(statement.op, std::array{place, stored}, statement.dtype, statement.dtype)
                    : stored;
      }
    }
  }

  int64_t part() { return (outer_points_ - 1) / number(ceil_div(product(kernel_.outer), kernel_.parts)); }

  int64_t fold_offset(const Statement& fold, int64_t part) {
    return number(fold.exprs[0] + (part * product(kernel_.inner)));
  }

  void finish_folds() {
    for (int at = 0; at < length(kernel_.body); ++at) {
      const Statement& fold = kernel_.body[at];
      if (!kernel_.is_fold(fold)) continue;
      for_each_element([&] {
        for (int part = 0; part < kernel_.parts; ++part) {
          const int64_t offset = fold_offset(fold, part);
          element(fold.slot, offset) = scan(fold.op, folded_[{at, offset}], fold.dtype).back();
        }
      });
    }
  }

  int64_t number(const Expr& expr) {
    return evaluate(expr, [this](const Atom& symbol) {
      if (!symbol.is_index()) return sizes_[symbol.id];
      return symbol.id < length(point_) ? point_[symbol.id] : value(binds_[symbol.id - length(point_)]).integer;
    });
  }

  Value& element(const Statement& access) { return element(access.slot, number(access.exprs[0])); }

  Value& element(int slot, int64_t offset) {
    check(offset >= 0, "the kernel accesses element {} of b{}", offset, slot);
    std::vector<Value>& buffer = result_.buffers[slot];
    while (std::ssize(buffer) <= offset) buffer.push_back(contents_(slot, std::ssize(buffer)));
    return buffer[offset];
  }

  Value value(int at) {
    const int64_t now = dependences_[at].per_element ? elements_ : outer_points_;
    if (computed_at_[at] != now) values_[at] = compute(kernel_.body[at]);
    computed_at_[at] = now;
    return values_[at];
  }

  static Value product_of(const Value& a, const Value& b) {
    return apply(ScalarOp::mul, std::array{a, b}, DType::f32, DType::f32);
  }

  std::vector<Value> running_results(const Statement& statement) {
    std::vector<Value> elements;
    for_each_element([&] {
      elements.push_back(value(statement.operands[0]));
      if (statement.is_product()) elements.back() = product_of(elements.back(), value(statement.operands[1]));
    });
    return scan(statement.is_product() ? ScalarOp::add : statement.op, elements, statement.dtype);
  }

  Value compute(const Statement& statement) {
    if (statement.mask && value(*statement.mask).integer == 0) return {};
    switch (statement.kind) {
      case Kind::constant:
        return make_literal(statement.literal, statement.dtype);
      case Kind::argument:
        return arguments_[statement.slot];
      case Kind::index:
        return {.integer = number(statement.exprs[0])};
      case Kind::in_range:
        return {.integer = std::ranges::all_of(statement.exprs, [&](const Expr& e) { return number(e) >= 0; }) ? 1 : 0};
      case Kind::load:
        return element(statement);
      case Kind::map: {
        std::array<Value, 3> operands{};
        std::ranges::transform(statement.operands, operands.begin(), [&](int used) { return value(used); });
        return apply(statement.op, std::span(operands).first(statement.operands.size()),
                     kernel_.body[statement.operands.back()].dtype, statement.dtype);
      }
      case Kind::reduce:
        return running_results(statement).back();
      case Kind::scan:
        return scanned_.at(&statement)[point_.back() + 1];
      case Kind::random: {
        const uint32_t word = philox_word(value(statement.operands[0]).integer, value(statement.operands[1]).integer,
                                          number(statement.exprs[0]));
        if (statement.dtype == DType::u32) return {.integer = word};
        return {.real = std::ldexp(word >> (32 - philox::kValueBits), -philox::kValueBits)};
      }
      case Kind::bind: {
        const int64_t index = value(statement.operands[0]).integer;
        if (index >= 0 && index < number(statement.exprs[0])) return {.integer = index};
        result_.index_error = true;
        return {};
      }
      case Kind::store:
        break;
    }
    fail("a store has no value");
  }

  const Kernel& kernel_;
  std::span<const int64_t> sizes_;
  std::span<const Value> arguments_;
  const Contents& contents_;
  std::vector<Dependence> dependences_;
  std::vector<int> binds_;
  std::vector<int64_t> point_;
  std::vector<Value> values_;
  std::vector<int64_t> computed_at_;
  std::map<const Statement*, std::vector<Value>> scanned_;
  std::map<std::pair<int, int64_t>, std::vector<Value>> folded_;  // by statement and offset
  int64_t outer_points_ = 0;
  int64_t elements_ = 0;
  Interpretation result_;
};

}  // namespace

Interpretation interpret(const Kernel& kernel, std::span<const int64_t> sizes, std::span<const Value> arguments,
                         const Contents& contents) {
  check(length(sizes) == kernel.size_count, "the kernel takes {} sizes, not {}", kernel.size_count, sizes.size());
  return Interpreter(kernel, sizes, arguments, contents).run();
}

uint32_t philox_word(uint64_t seed, uint64_t offset, uint64_t position) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32U); };
  std::array counter{low(offset / 4), high(offset / 4), low(position / 4), high(position / 4)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < philox::kRounds; ++round) {
    const uint64_t first = uint64_t{philox::kMultiplier0} * counter[0];
    const uint64_t second = uint64_t{philox::kMultiplier1} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1], low(first)};
    key = {key[0] + philox::kKeyStep0, key[1] + philox::kKeyStep1};
  }
  return counter.at(position % 4);
}

}  // namespace ferrite::reference
