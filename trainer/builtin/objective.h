#pragma once

#include <string>
#include <vector>

#include "rung/fit.h"
#include "trainer/metrics/loss.h"

namespace rung {

// The mean loss of a batch. Outputs are logits, except in regression.
class Loss {
 public:
  struct WithGradient {
    at::Tensor loss;
    at::Tensor gradient;  // Of the loss times `share`, with respect to the outputs.
  };

  // `class_weights` may be empty. They are not normalised batch by batch, as PyTorch's are, since
  // that would make the gradient depend on how a batch is divided among the ranks.
  Loss(const LossSettings& settings, const std::vector<float>& class_weights, c10::Device device);

  at::Tensor operator()(const at::Tensor& outputs, const at::Tensor& targets) const;
  // What autograd would make of it, for a matrix of outputs on the CPU.
  WithGradient differentiate(const at::Tensor& outputs, const at::Tensor& targets,
                             double share) const;

 private:
  WithGradient differentiate_cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                           double share) const;
  // For bce; undefined without class weights.
  at::Tensor weights_of(const at::Tensor& targets) const;

  LossSettings::Kind kind_;
  double delta_;
  at::Tensor class_weights_;
};

// All that a trial on this data reports.
std::vector<std::string> reported_metrics(const Dataset& data);
// Sets those of `objective` that are measured on the validation rows, but for the loss.
void add_validation_metrics(const Dataset& data, Objective& objective);

}  // namespace rung
