#pragma once
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cuda/layout.h"
#include "cuda/memory_code.h"
#include "cuda/scan_code.h"
#include "cuda/writer.h"
#include "kernel/dependence.h"

namespace ferrite::cuda {

/// Writes a kernel's statements for all points of a thread, as straight-line code.
class StatementCode {
 public:
  StatementCode(Writer& out, MemoryCode& memory, ScanCode& scans, const Kernel& kernel,
                const std::vector<Dependence>& dependences, bool approximate);

  /// The points that the next statements are written for: per-element ones for `elements`, the others for `outer`.
  /// Only threads for which `is_leader` holds store what is not per element.
  void set_points(std::span<const Point> outer, std::span<const Point> elements, std::string is_leader);

  /// Writes `statements`, but for reductions. Loads go as early as they can, so that they are in flight together.
  void write(const std::vector<int>& statements);

  /// Asks the L2 cache for what `loads` would read. They must use no other statement.
  void prefetch(std::span<const int> loads);

  /// At each of its points.
  [[nodiscard]] const std::vector<std::string>& values_of(int at) const { return values_[at]; }
  [[nodiscard]] bool is_approximable(int at) const { return approximable_[at]; }
  /// The operand of scan or fold `at`, for each element.
  [[nodiscard]] std::vector<std::string> operands_of(int at) const;
  /// The operand of reduction `at`, combined over this thread's elements of outer point `owner`.
  std::string combine_elements(int at, int owner);
  /// Gives reduction `at` its result for each outer point.
  void set_results(int at, std::vector<std::string> results);

 private:
  [[nodiscard]] std::span<const Point> points_of(int at) const;
  [[nodiscard]] const std::string& value_of(int used, int user, int point) const;
  Expr place(const Expr& expr, int at, int point);
  /// Whether the point's coordinates along `axes` are in range, and the statement's mask holds.
  std::vector<std::string> conditions_of(int at, int point, uint64_t axes);

  void write_accesses(std::span<const int> statements);
  void write_bind(int at);
  void write_half_casts(int at);
  std::string compute(int at, int point);
  std::string random(int at, int point);
  std::string combine(const Statement& reduction, std::vector<std::string> values);

  Writer& out_;
  MemoryCode& memory_;
  ScanCode& scans_;
  const Kernel& kernel_;
  const std::vector<Dependence>& dependences_;
  std::vector<bool> approximable_;

  std::span<const Point> outer_;
  std::span<const Point> elements_;
  std::string is_leader_;

  /// For each statement, its code at each of its points.
  std::vector<std::vector<std::string>> values_;
  /// The statement that binds each index, and the number by which expressions know each bound value.
  std::map<int, int> binds_;
  std::map<std::string, int> bound_ids_;
};

}  // namespace ferrite::cuda
