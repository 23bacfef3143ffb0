#pragma once
#include "cpu/plan.h"

namespace ferrite::cpu {

/// Roughly how many simple instructions those of `statements` that vary along `axis` take for one vector.
int cost_along(const Kernel& kernel, const Plan& plan, const std::vector<int>& statements, int axis);

/// Fills `plan.kept`, and drops from each sweep what that makes needless. The loops must be planned already.
///
///     sweep 1:  e = exp(x - m);  sum += e                sweep 1:  e = exp(x - m);  sum += e;  row[i] = e
///     sweep 2:  e = exp(x - m);  y = e / sum     =>      sweep 2:  y = row[i] / sum
void keep_expensive_values(const Kernel& kernel, Plan& plan);

/// Fills `plan.tabulated` with the expensive values of a pointwise kernel that are the same in every row, such as the
/// reciprocal deviation of each channel in a channels-last batch norm, and takes their work out of the rows.
void tabulate_column_values(const Kernel& kernel, int row_axis, int column_axis, Plan& plan);

}  // namespace ferrite::cpu
