#pragma once

#include "rung/fit.h"
#include "trainer/runtime/device_sum.h"
#include "trainer/runtime/feed.h"

namespace rung {

// One step of training, whether it is run or captured in a graph. All that differs from one step
// to the next is in tensors: a graph would keep any number that the host passes.
class TrainingStep {
 public:
  // All of these must outlive it.
  TrainingStep(Group& group, torch::nn::Module& model, const Objective& objective, Feed feed,
               const FitOptions& options, c10::Device device);

  // `rows` are this rank's, and may be none. `share` is their fraction of the whole batch, and
  // `rate` is one of the optimizer's `rates`.
  void run(const at::Tensor& rows, const at::Tensor& rate, double share);

  // Copies of the weights, the buffers and the sum of losses, on the host.
  std::vector<at::Tensor> outcome() const;
  // Returns a function that undoes every step from now on, and its random draws.
  std::function<void()> undoing();

  c10::Device device() const { return device_; }
  const Feed& feed() const { return feed_; }
  DataParallel& replica() { return replica_; }
  Optimizer& optimizer() { return optimizer_; }
  DeviceSum& loss() { return loss_; }

 private:
  at::Tensor backward(const Batch& batch, double share);
  NamedTensors model_and_loss() const;

  torch::nn::Module& model_;
  const Objective& objective_;
  Feed feed_;
  Precision precision_;
  c10::Device device_;
  DataParallel replica_;
  Optimizer optimizer_;
  DeviceSum loss_;
};

}  // namespace rung
