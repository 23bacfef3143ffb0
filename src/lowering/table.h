#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lowering/call.h"

namespace ferrite {

/// One tensor per result, or none where the call gives `None`. A pure one is cast and reshaped to the result's type.
using Results = std::vector<std::optional<Tensor>>;

/// For each result of a view, its elements' coordinates in argument 0.
using Views = std::vector<Index>;

/// The lowerings by operator. `names` is one or more overloads: "mul.Tensor mul.Scalar", "neg" for ATen's default one,
/// or "prims::neg".
class Table {
 public:
  enum class Kind : uint8_t {
    formula,
    view,
    // These give argument 0 with a part changed, and may be done in place: see in_place.h.
    patch,    // fuses with its neighbours unless it is done in place
    scatter,  // needs memory either way
    copy,     // changes nothing, ahead of a call that does
  };

  struct Entry {
    /// Defines the call's results in its environment.
    std::function<void(const Call&)> lower;
    Kind kind = Kind::formula;
    bool takes_float8 = false;
    std::string family;
  };

  void formula(std::string_view names, std::function<Tensor(const Call&)> build, Kind kind = Kind::formula);
  void formulas(std::string_view names, std::function<Results(const Call&)> build, Kind kind = Kind::formula);
  /// These also add the form that copies, such as `slice_copy.Tensor`, for each of ATen's public names.
  void view(std::string_view names, std::function<Index(const Call&)> build);
  void views(std::string_view names, const std::function<Views(const Call&)>& build);
  void add(std::string_view names, Entry entry);

  /// The heading under which the documentation lists what is added next.
  void begin_family(std::string name) { family_ = std::move(name); }

  /// Takes a full name, such as "aten::mul.Tensor".
  [[nodiscard]] const Entry* find(const std::string& name) const;
  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry> entries_;
  std::string family_;
};

const Table& lowering_table();

/// Defines result `k` as a formula's is.
void define_formula(const Call& call, int k, const Tensor& built);

/// Whether no two elements share their memory.
bool has_distinct_elements(const Type& type);

// One for each family of operators, in the file of its name.
void add_activations(Table& table);
void add_arithmetic(Table& table);
void add_blocks(Table& table);
void add_conversions(Table& table);
void add_convolution(Table& table);
void add_creation(Table& table);
void add_division(Table& table);
void add_functions(Table& table);
void add_indexing(Table& table);
void add_joins(Table& table);
void add_logic(Table& table);
void add_losses(Table& table);
void add_matmul(Table& table);
void add_norms(Table& table);
void add_padding(Table& table);
void add_patches(Table& table);
void add_pooling(Table& table);
void add_random(Table& table);
void add_rearrangements(Table& table);
void add_reductions(Table& table);
void add_resizing(Table& table);
void add_scans(Table& table);
void add_scatters(Table& table);
void add_softmax(Table& table);
void add_statistics(Table& table);
void add_views(Table& table);

}  // namespace ferrite
