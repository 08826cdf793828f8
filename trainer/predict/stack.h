#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "data/datasets/preprocessing.h"
#include "trainer/predict/stacked_layers.h"

namespace rung {

// An ensemble's members of one architecture, run as one computation. Immutable.
class Stack {
 public:
  // `places` gives each model's index in the whole ensemble.
  Stack(std::span<const TrainedModel> models, std::vector<std::int64_t> places, Task task,
        c10::Device device);

  // Takes [1, rows, sample...] on the device, and writes these members' probabilities or values
  // into `out`, which is the whole ensemble's [members][rows][outputs].
  void run(const at::Tensor& inputs, float* out) const;

 private:
  at::Tensor run_block(at::Tensor x, MemberRange members) const;

  std::vector<StackedLayer> layers_;
  std::vector<std::int64_t> places_;
  Task task_;
  std::int64_t outputs_;
  // How many rows, counted over all of a block's members, one block may hold.
  std::int64_t block_samples_;
};

}  // namespace rung
