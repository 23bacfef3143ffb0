#include "reference/corpus.h"

#include "support/error.h"
#include "support/ranges.h"
#include "types/scalar_op.h"

namespace ferrite::reference {
namespace {

std::vector<DType> all_dtypes() {
  return mapped(sequence(0, static_cast<int>(DType::f64) + 1), [](int number) { return static_cast<DType>(number); });
}

/// Collects operations on b0, b1 and b2 into one kernel, each with an output of its own.
class OperationKernel {
 public:
  explicit OperationKernel(DType dtype) : dtype_(dtype), buffers_(3, to_string(dtype)) {
    buffers_.emplace_back("bool");
    for (int slot = 0; slot < 4; ++slot) define(slot < 3 ? dtype : DType::boolean, format("load b{}[i0]", slot));
  }

  int define(DType dtype, const std::string& operation) {
    body_ += format("  %{}: {} = {}\n", values_, dtype, operation);
    return values_++;
  }

  void output(DType dtype, const std::string& operation) {
    stores_ += format("  store b{}[i0], %{}\n", buffers_.size(), define(dtype, operation));
    buffers_.push_back(format("out {}", dtype));
  }

  [[nodiscard]] Case finish(const std::string& name) const {
    return {.name = format("{}_{}", name, dtype_),
            .text = format("kernel buffers [{}] sizes 0 arguments [] outer [{}] inner [] {{\n{}{}}}\n", join(buffers_),
                           kSpecialCount * kSpecialCount, body_, stores_),
            .fill = Fill::special};
  }

 private:
  DType dtype_;
  std::vector<std::string> buffers_;
  std::string body_;
  std::string stores_;
  int values_ = 0;
};

bool is_defined_on(ScalarOp op, DType dtype) {
  try {
    const std::vector<DType> operands(arity(op), dtype);
    check_types(op, operands, result_type(op, operands));
    return true;
  } catch (const Error&) {
    return false;
  }
}

Case operations_on(DType dtype) {
  OperationKernel kernel(dtype);
  kernel.output(dtype, "select %3, %0, %1");
  for (int number = 1; number < static_cast<int>(ScalarOp::select); ++number) {
    const auto op = static_cast<ScalarOp>(number);
    if (!is_defined_on(op, dtype)) continue;
    std::vector<int> operands = sequence(0, arity(op));
    if (op == ScalarOp::div && is_integer(dtype)) {
      operands[1] = kernel.define(dtype, format("max %1, %{}", kernel.define(dtype, "constant 1")));
    }
    kernel.output(result_type(op, std::vector{dtype}), format("{} %{}", op, join(operands, ", %")));
  }
  return kernel.finish("operations");
}

Case casts_from(DType dtype) {
  OperationKernel kernel(dtype);
  for (DType to : all_dtypes()) kernel.output(to, "cast %0");
  for (DType to : all_dtypes()) {
    if (can_bitcast(dtype, to)) kernel.output(to, "bitcast %0");
  }
  return kernel.finish("casts");
}

}  // namespace

std::vector<Case> operation_cases() {
  std::vector<Case> cases = mapped(all_dtypes(), operations_on);
  for (DType dtype : all_dtypes()) cases.push_back(casts_from(dtype));
  return cases;
}

std::vector<Case> corpus() {
  std::vector<Case> cases = operation_cases();
  for (const std::vector<Case>& more : {pointwise_cases(), reduction_cases(), scan_cases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace ferrite::reference
