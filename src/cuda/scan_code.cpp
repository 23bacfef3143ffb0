#include "cuda/scan_code.h"

#include <array>

#include "cuda/scalar_code.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {

void ScanCode::start(const std::vector<int>& statements) {
  const bool is_rows = schedule_.kind == Schedule::Kind::rows;
  for (int at : statements) {
    const Statement& scan = kernel_.body[at];
    if (scan.kind != Statement::Kind::scan) continue;
    const std::string& carry = carries_[at] = out_.fresh_name();
    out_.line(format("{} {}[] = {{{}}};", scan.dtype, carry,
                     join(std::vector(is_rows ? 1 : schedule_.width, identity_code(scan)))));
    if (is_rows) {
      out_.line(format("__shared__ {} {}_slots[{}];", scan.dtype, carry,
                       schedule_.units * ((schedule_.threads / kWarpSize) + 1)));
    }
  }
}

std::string ScanCode::combined(const Statement& scan, const std::string& earlier, const std::string& later) {
  // Not one of the writer's values, which it would take for equal although the carry has changed.
  std::string name = out_.fresh_name();
  out_.line(
      format("const {} {} = {};", scan.dtype, name, operation_code(scan.op, scan.dtype, std::array{earlier, later})));
  return name;
}

// Elements that do not exist come last, so nothing that is used depends on them.
std::vector<std::string> ScanCode::write(int at, std::vector<std::string> values) {
  const Statement& scan = kernel_.body[at];
  const int width = schedule_.width;
  if (schedule_.kind == Schedule::Kind::columns) {
    for (int k = 0; k < length(values); ++k) {
      const std::string carry = format("{}[{}]", carries_.at(at), k % width);
      values[k] = combined(scan, carry, values[k]);
      out_.line(format("{} = {};", carry, values[k]));
    }
    return values;
  }
  std::vector<std::string> totals;
  for (int k = 0; k < length(values); ++k) {
    if (k % width > 0) values[k] = combined(scan, values[k - 1], values[k]);
    if (k % width == width - 1) totals.push_back(values[k]);
  }
  const std::string parts = out_.fresh_name();
  out_.line(format("{} {}[] = {{{}}};", scan.dtype, parts, join(totals)));
  out_.line(format("scan_row<{0}>({1}, {2}[0], {2}_slots, {3}, {4});", schedule_.across, parts, carries_.at(at),
                   identity_code(scan), combiner_code(scan.op, scan.dtype)));
  for (int k = 0; k < length(values); ++k) values[k] = combined(scan, format("{}[{}]", parts, k / width), values[k]);
  return values;
}

}  // namespace ferrite::cuda
