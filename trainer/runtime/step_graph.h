#pragma once

#include <functional>
#include <string_view>

#include "trainer/runtime/training_step.h"

namespace rung {

// Replays one rank's training step as a graph, which reads each step's rows and rate on the device.
class StepGraph {
 public:
  struct Size {
    std::int64_t most_steps;  // In one call of `run`.
    std::int64_t batch_size;
  };

  // The step must outlive this. `warn` is told why, if the graph cannot be trusted.
  StepGraph(TrainingStep& step, Size size, std::function<void(std::string_view)> warn);

  // Takes a step at each of `rates`, on the next whole batch of `rows`. Returns false, having
  // changed nothing, if the steps must be run eagerly.
  bool run(const at::Tensor& rows, const at::Tensor& rates);

 private:
  // Keeps the graph only if its first steps equal eager ones. All those steps are undone, so that
  // it makes no difference where an attempt begins.
  void capture(std::int64_t steps_to_check);
  void take_next_step();

  TrainingStep& step_;
  std::function<void(std::string_view)> warn_;
  at::Tensor rows_;
  at::Tensor rates_;
  at::Tensor next_;  // The index into those.
  bool has_tried_ = false;
  std::function<void()> replay_;
};

}  // namespace rung
