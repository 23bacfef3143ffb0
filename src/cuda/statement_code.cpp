#include "cuda/statement_code.h"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <utility>

#include "cuda/precision.h"
#include "cuda/scalar_code.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite::cuda {
namespace {

using Kind = Statement::Kind;

constexpr int kFirstBoundId = 2 * Layout::kFirstVariable;

/// Groups `statements` into phases, each in body order: what addresses need, the loads that are then possible, and so
/// on; next all other values; last the stores.
std::map<int, std::vector<int>> into_phases(std::vector<int> statements, const Kernel& kernel,
                                            const std::vector<Dependence>& dependences) {
  constexpr int kLast = std::numeric_limits<int>::max();
  std::ranges::sort(statements);
  const auto is_load = [&](int at) { return kernel.body[at].kind == Kind::load; };
  std::vector<bool> feeds_load(kernel.body.size());
  for (int at : std::views::reverse(statements)) {
    for (int used : dependences[at].uses) feeds_load[used] = feeds_load[used] || is_load(at) || feeds_load[at];
  }
  std::vector<int> loads_through(kernel.body.size());
  std::map<int, std::vector<int>> phases;
  for (int at : statements) {
    int earlier = 0;
    for (int used : dependences[at].uses) earlier = std::max(earlier, loads_through[used]);
    loads_through[at] = earlier + (is_load(at) ? 1 : 0);
    if (is_load(at) || feeds_load[at]) {
      phases[earlier + loads_through[at]].push_back(at);
    } else {
      phases[kernel.body[at].kind == Kind::store ? kLast : kLast - 1].push_back(at);
    }
  }
  return phases;
}

}  // namespace

StatementCode::StatementCode(Writer& out, MemoryCode& memory, ScanCode& scans, const Kernel& kernel,
                             const std::vector<Dependence>& dependences, bool approximate)
    : out_(out),
      memory_(memory),
      scans_(scans),
      kernel_(kernel),
      dependences_(dependences),
      approximable_(approximate ? find_approximable(kernel, dependences) : std::vector<bool>(kernel.body.size())),
      values_(kernel.body.size()) {
  for (int at = 0; at < length(kernel.body); ++at) {
    if (kernel.body[at].kind == Kind::bind) binds_[kernel.body[at].slot] = at;
  }
}

void StatementCode::set_points(std::span<const Point> outer, std::span<const Point> elements, std::string is_leader) {
  outer_ = outer;
  elements_ = elements;
  is_leader_ = std::move(is_leader);
}

void StatementCode::write(const std::vector<int>& statements) {
  for (const auto& [number, phase] : into_phases(statements, kernel_, dependences_)) {
    if (contains(std::array{Kind::load, Kind::store}, kernel_.body[phase[0]].kind)) {
      write_accesses(phase);
      continue;
    }
    for (int at : phase) {
      const Statement& statement = kernel_.body[at];
      if (statement.kind == Kind::bind) {
        write_bind(at);
      } else if (statement.kind == Kind::scan) {
        values_[at] = scans_.write(at, operands_of(at));
      } else if (statement.kind == Kind::map && statement.op == ScalarOp::cast && is_half(statement.dtype)) {
        write_half_casts(at);
      } else if (statement.kind != Kind::reduce) {
        values_[at] = mapped(sequence(0, length(points_of(at))), [&](int point) { return compute(at, point); });
      }
    }
  }
}

void StatementCode::prefetch(std::span<const int> loads) {
  std::vector<Access> accesses;
  for (int at : loads) {
    for (int point = 0; point < length(points_of(at)); ++point) {
      accesses.push_back({.buffer = kernel_.body[at].slot,
                          .offset = place(kernel_.body[at].exprs[0], at, point),
                          .condition = out_.all_of(conditions_of(at, point, dependences_[at].axes))});
    }
  }
  memory_.prefetch(accesses);
}

std::string StatementCode::combine_elements(int at, int owner) {
  const Statement& reduction = kernel_.body[at];
  const int operand = reduction.operands[0];
  // The lanes of a vector exist or not together, so one selection serves them all.
  std::vector<std::pair<std::string, std::vector<std::string>>> vectors;
  for (int point = 0; point < length(elements_); ++point) {
    if (elements_[point].owner != owner) continue;
    const std::string exists = out_.is_nonnegative(elements_[point].guards.back().slack);
    if (vectors.empty() || vectors.back().first != exists) vectors.push_back({exists, {}});
    vectors.back().second.push_back(values_[operand][dependences_[operand].per_element ? point : owner]);
  }
  const std::string identity = identity_code(reduction);
  return combine(reduction, mapped(vectors, [&](const auto& vector) {
                   const auto& [exists, lanes] = vector;
                   std::string total = combine(reduction, lanes);
                   if (exists == "true") return total;
                   return out_.value(to_string(reduction.dtype), format("{} ? {} : {}", exists, total, identity));
                 }));
}

std::vector<std::string> StatementCode::operands_of(int at) const {
  return mapped(sequence(0, length(elements_)),
                [&](int point) { return value_of(kernel_.body[at].operands[0], at, point); });
}

void StatementCode::set_results(int at, std::vector<std::string> results) { values_[at] = std::move(results); }

std::span<const Point> StatementCode::points_of(int at) const {
  return dependences_[at].per_element ? elements_ : outer_;
}

const std::string& StatementCode::value_of(int used, int user, int point) const {
  const bool is_owners = dependences_[user].per_element && !dependences_[used].per_element;
  return values_[used][is_owners ? elements_[point].owner : point];
}

Expr StatementCode::place(const Expr& expr, int at, int point) {
  return substitute(expr, [&](const Atom& symbol) {
    if (!symbol.is_index()) return Expr(symbol);
    const auto bind = binds_.find(symbol.id);
    if (bind == binds_.end()) return points_of(at)[point].coordinates[symbol.id];
    const std::string& bound = value_of(bind->second, at, point);
    const auto [entry, is_new] = bound_ids_.try_emplace(bound, kFirstBoundId + length(bound_ids_));
    if (is_new) out_.name_index(entry->second, format("idx({})", bound));
    return Expr::index(entry->second, symbol.left);
  });
}

std::vector<std::string> StatementCode::conditions_of(int at, int point, uint64_t axes) {
  std::vector<std::string> conditions;
  for (const Guard& guard : points_of(at)[point].guards) {
    if (axes == ~uint64_t{0} || (guard.axes & axes) != 0) conditions.push_back(out_.is_nonnegative(guard.slack));
  }
  if (const std::optional<int> mask = kernel_.body[at].mask) conditions.push_back(value_of(*mask, at, point));
  return conditions;
}

void StatementCode::write_accesses(std::span<const int> statements) {
  const bool stores = kernel_.body[statements[0]].kind == Kind::store;
  std::vector<Access> accesses;
  for (int at : statements) {
    const Statement& statement = kernel_.body[at];
    for (int point = 0; point < length(points_of(at)); ++point) {
      std::vector<std::string> conditions = conditions_of(at, point, stores ? ~uint64_t{0} : dependences_[at].axes);
      if (stores && !dependences_[at].per_element) conditions.push_back(is_leader_);
      Access access{.buffer = statement.slot,
                    .offset = place(statement.exprs[0], at, point),
                    .condition = out_.all_of(std::move(conditions)),
                    .value = stores ? value_of(statement.operands[0], at, point) : ""};
      if (statement.accumulates()) {
        memory_.accumulate(statement.op, access);
      } else {
        accesses.push_back(std::move(access));
      }
    }
  }
  if (stores) {
    memory_.store(accesses);
    return;
  }
  memory_.load(accesses);
  auto loaded = accesses.begin();
  for (int at : statements) values_[at] = mapped(points_of(at), [&](const Point&) { return (loaded++)->value; });
}

void StatementCode::write_bind(int at) {
  const Statement& bind = kernel_.body[at];
  const std::string limit = out_.index(bind.exprs[0]);
  std::vector<std::string> failures;
  values_[at] = mapped(sequence(0, length(points_of(at))), [&](int point) {
    const std::string& index = value_of(bind.operands[0], at, point);
    const std::string active = out_.all_of(conditions_of(at, point, dependences_[at].axes));
    const std::string failure = out_.value("bool", format("{} & (u64({}) >= {})", active, index, limit));
    if (!contains(failures, failure)) failures.push_back(failure);
    return active == "true" ? index : out_.value("i64", format("{} ? {} : 0", active, index));
  });
  out_.line(format("if ({}) index_error();", join(failures, " | ")));
}

void StatementCode::write_half_casts(int at) {
  const Statement& cast = kernel_.body[at];
  const int operand = cast.operands[0];
  const DType from = kernel_.body[operand].dtype;
  const std::vector<std::string>& sources = values_[operand];
  values_[at] = sources;
  if (from == cast.dtype) return;
  // One instruction rounds two values, and is faster than the one that rounds a single value.
  std::map<std::string, std::string> rounded;
  for (auto low = sources.begin(); low != sources.end(); ++low) {
    if (rounded.contains(*low)) continue;
    auto high =
        std::find_if(low, sources.end(), [&](const auto& each) { return each != *low && !rounded.contains(each); });
    if (high == sources.end()) high = low;
    const std::string pair = out_.value("u32", format("pack_{}({}, {})", cast.dtype, cast_code(*low, from, DType::f32),
                                                      cast_code(*high, from, DType::f32)));
    rounded[*high] = format("{}({} >> 16)", cast.dtype, pair);
    rounded[*low] = format("{}({})", cast.dtype, pair);
  }
  for (std::string& value : values_[at]) value = rounded.at(value);
}

std::string StatementCode::compute(int at, int point) {
  const Statement& statement = kernel_.body[at];
  switch (statement.kind) {
    case Kind::constant:
      return literal_code(statement.literal, statement.dtype);
    case Kind::argument:
      return format("a{}", statement.slot);
    case Kind::index:
      return format("i64(sidx({}))", out_.index(place(statement.exprs[0], at, point)));
    case Kind::in_range:
      return out_.all_of(
          mapped(statement.exprs, [&](const Expr& expr) { return out_.is_nonnegative(place(expr, at, point)); }));
    case Kind::random:
      return random(at, point);
    case Kind::map:
      break;
    default:
      fail("statement {} is not computed point by point", at);
  }
  const auto operands = mapped(statement.operands, [&](int used) { return value_of(used, at, point); });
  const DType from = kernel_.body[statement.operands.back()].dtype;
  const std::string type = to_string(statement.dtype);
  if (statement.op == ScalarOp::cast) return out_.value(type, cast_code(operands[0], from, statement.dtype));
  if (statement.op == ScalarOp::bitcast) return out_.value(type, bitcast_code(operands[0], from, statement.dtype));
  return out_.value(type, operation_code(statement.op, from, operands, approximable_[at]));
}

std::string StatementCode::random(int at, int point) {
  const Statement& statement = kernel_.body[at];
  const Expr position = place(statement.exprs[0], at, point);
  const Expr quad = position / 4;
  const Expr word = position - (quad * 4);
  const std::string offset =
      out_.value("u64", format("current_offset({})", value_of(statement.operands[1], at, point)));
  const std::string words = out_.value(
      "Words<4>", format("philox({}, {}, {})", value_of(statement.operands[0], at, point), offset, out_.index(quad)));
  const std::string bits = word.is_constant() ? format("{}.at[{}]", words, word.constant())
                                              : format("pick({}, {})", words, out_.index(word));
  return out_.value(to_string(statement.dtype), statement.dtype == DType::u32 ? bits : format("uniform({})", bits));
}

// A tree, for its shorter chain of dependent instructions and its smaller rounding error.
std::string StatementCode::combine(const Statement& reduction, std::vector<std::string> values) {
  for (size_t next = 0; next + 1 < values.size(); next += 2) {
    const std::string both = operation_code(reduction.op, reduction.dtype, std::span(values).subspan(next, 2));
    values.push_back(out_.value(to_string(reduction.dtype), both));
  }
  return values.back();
}

}  // namespace ferrite::cuda
