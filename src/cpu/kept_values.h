#pragma once
#include "cpu/plan.h"

namespace ferrite::cpu {

/// Roughly how many simple instructions `statement` takes for one vector.
int cost_of(const Statement& statement);

/// Fills `plan.kept`, and drops from each sweep what that makes needless. The loops must be planned already.
///
///     sweep 1:  e = exp(x - m);  sum += e                sweep 1:  e = exp(x - m);  sum += e;  row[i] = e
///     sweep 2:  e = exp(x - m);  y = e / sum     =>      sweep 2:  y = row[i] / sum
void keep_expensive_values(const Kernel& kernel, Plan& plan);

}  // namespace ferrite::cpu
