#pragma once

#include <map>
#include <string>

#include "rung/fit.h"
#include "trainer/data/preprocessing.h"

namespace rung {

// Outputs are logits, except in regression.
Measure loss_for(Task task);
std::map<std::string, Measure> metrics_for(Task task);

struct LossAndGradient {
  at::Tensor loss;
  at::Tensor gradient;  // Of the loss times `share`, with respect to the outputs.
};

// What autograd would make of loss_for(task), for a matrix of outputs on the CPU.
LossAndGradient differentiate_loss(Task task, const at::Tensor& outputs, const at::Tensor& targets,
                                   double share);

}  // namespace rung
