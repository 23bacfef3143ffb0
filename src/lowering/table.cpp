#include "lowering/table.h"

#include <array>
#include <ranges>
#include <sstream>
#include <utility>

#include "graph/indexing.h"
#include "graph/text.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

std::vector<std::string> full_names(std::string_view names) {
  std::istringstream words{std::string(names)};
  std::vector<std::string> all;
  for (std::string name; words >> name;) {
    if (name.find(':') == std::string::npos) name.insert(0, "aten::");
    all.push_back(name.find('.') == std::string::npos && !name.starts_with("python:") ? name + ".default" : name);
  }
  return all;
}

void define_formulas(const Call& call, const Results& results) {
  check(results.size() == call.node().results.size(), "{} results were lowered, not {}", results.size(),
        call.node().results.size());
  for (int k = 0; k < length(results); ++k) {
    if (!call.result(k).is_tensor()) continue;
    const std::optional<Tensor>& built = results[k];
    if (!built) throw Unsupported{};
    // Statistics that backward does without are empty.
    define_formula(call, k, element_count(call.result(k)) == 0 ? call.zeros(k) : *built);
  }
}

void define_views(const Call& call, const Views& views) {
  const Value base = call.aten_value(call.argument(0));
  for (int k = 0; k < length(views); ++k) {
    const Type& type = call.result(k);
    const Index first = substitute(views[k], Index(type.sizes.size()));
    const Tensor memory =
        view(call.memory(0), type.sizes, type.memory_strides(), dot(first, call.type(0).memory_strides()));
    call.environment().define_view(call.node().results[k], base, memory, reindex(call.tensor(0), type.sizes, views[k]));
  }
}

}  // namespace

// Typical sizes stand for all: PyTorch derives symbolic strides from the sizes, and makes a stride of zero static.
bool has_distinct_elements(const Type& type) {
  const Shape& strides = type.memory_strides();
  int64_t reach = 0;
  for (const Order order = order_by_strides(strides); int d : std::views::reverse(order)) {
    if (type.sizes[d] == 1) continue;
    if (estimate(strides[d]) <= reach) return element_count(type) == 0;
    reach += estimate((type.sizes[d] - 1) * strides[d]);
  }
  return true;
}

void define_formula(const Call& call, int k, const Tensor& built) {
  const Type& type = call.result(k);
  const Value result = call.node().results[k];
  if (built.type() == type) {
    call.environment().define(result, built);
    return;
  }
  Tensor pure = cast(built.type().in_memory() ? load(built) : built, type.dtype);
  // Counts may also be equal by a guard that only the front end knows.
  const bool same_count = element_count(pure.type()) == element_count(type) || pure.rank() > type.rank();
  pure = same_count ? reshape(pure, type.sizes) : broadcast(pure, type.sizes);
  call.environment().define(result, materialize(pure, type.memory_strides()), pure);
}

void Table::add(std::string_view names, Entry entry) {
  entry.family = family_;
  for (const std::string& name : full_names(names))
    check(entries_.emplace(name, entry).second, "{} has two lowerings", name);
}

void Table::formulas(std::string_view names, std::function<Results(const Call&)> build, Kind kind) {
  const auto lower = [build = std::move(build)](const Call& call) {
    for (int k = 0; k < length(call.node().results); ++k)
      only_if(!call.result(k).is_tensor() || has_distinct_elements(call.result(k)));
    define_formulas(call, build(call));
  };
  add(names, {lower, kind});
}

void Table::formula(std::string_view names, std::function<Tensor(const Call&)> build, Kind kind) {
  formulas(names, [build = std::move(build)](const Call& call) { return Results{build(call)}; }, kind);
}

void Table::views(std::string_view names, const std::function<Views(const Call&)>& build) {
  add(names, {[build](const Call& call) { define_views(call, build(call)); }, Kind::view});
  for (std::string name : full_names(names)) {
    if (!name.starts_with("aten::") || name.starts_with("aten::_") || name.starts_with("aten::unsafe")) continue;
    formulas(name.insert(name.find('.'), "_copy"), [build](const Call& call) {
      Results copies;
      for (const Index& each : build(call))
        copies.emplace_back(reindex(call.tensor(0), call.result(length(copies)).sizes, each));
      return copies;
    });
  }
}

void Table::view(std::string_view names, std::function<Index(const Call&)> build) {
  views(names, [build = std::move(build)](const Call& call) { return Views{build(call)}; });
}

const Table::Entry* Table::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

const Table& lowering_table() {
  static constexpr auto kFamilies = std::to_array<std::pair<void (*)(Table&), const char*>>({
      {add_activations, "Activations"},
      {add_arithmetic, "Arithmetic"},
      {add_blocks, "Joining, padding and rearranging"},
      {add_conversions, "Copies and conversions"},
      {add_convolution, "Products and convolutions"},
      {add_creation, "Creation"},
      {add_division, "Arithmetic"},
      {add_functions, "Mathematical functions"},
      {add_indexing, "Indexing"},
      {add_joins, "Joining, padding and rearranging"},
      {add_logic, "Comparisons and logic"},
      {add_losses, "Losses"},
      {add_matmul, "Products and convolutions"},
      {add_norms, "Normalisation"},
      {add_padding, "Joining, padding and rearranging"},
      {add_patches, "Updates"},
      {add_pooling, "Pooling and resizing"},
      {add_random, "Random numbers"},
      {add_rearrangements, "Joining, padding and rearranging"},
      {add_reductions, "Reductions"},
      {add_resizing, "Pooling and resizing"},
      {add_scans, "Scans"},
      {add_scatters, "Updates"},
      {add_softmax, "Normalisation"},
      {add_statistics, "Reductions"},
      {add_views, "Views"},
  });
  static const Table kTable = [] {
    Table table;
    for (const auto& [add_family, heading] : kFamilies) {
      table.begin_family(heading);
      add_family(table);
    }
    return table;
  }();
  return kTable;
}

}  // namespace ferrite
