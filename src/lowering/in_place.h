#pragma once
#include <vector>

#include "lowering/call.h"

namespace ferrite {

/// Lowers a call that stores `source` into its argument 0 and returns that. The other parameters are a gather's.
void write_in_place(const Call& call, const Tensor& source, Index coordinates, const std::vector<Tensor>& indices,
                    const Shape& limits);

/// Undoes functionalization where it would copy a whole input to change a part, as in a key-value cache:
///
///     y = index_put(x, at, v)        y = index_put_(x, at, v)
///     ... y ...                 =>   ... y ...
///     copy_(x, y)
///
/// Only where nothing reads the old `x` afterwards, and `y` is not returned.
[[nodiscard]] Graph update_inputs_in_place(Graph aten);

}  // namespace ferrite
