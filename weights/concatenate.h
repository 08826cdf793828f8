#pragma once

#include <vector>

#include "weights/tensor.h"

namespace rung::weights {

// torch.cat, computed as it is written and without copying views. There must be a piece. Throws
// InputError unless the pieces agree in dtype and along every other axis.
Tensor concatenate(std::vector<Tensor> pieces, std::size_t axis);

}  // namespace rung::weights
