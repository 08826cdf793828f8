#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "trainer/predict/member.h"

namespace rung {

// Adjacent members of a stack.
struct MemberRange {
  std::int64_t first;
  std::int64_t count;
};

// One layer of many members at once. It takes and returns tensors of [members, rows, sample...].
// Until the first layer with weights, all members see the same values, and `members` is 1.
using StackedLayer = std::function<at::Tensor(const at::Tensor&, MemberRange)>;

// The models must have one architecture. Their tensors are copied to `device`.
std::vector<StackedLayer> stack_layers(std::span<const TrainedModel> models, c10::Device device);

}  // namespace rung
