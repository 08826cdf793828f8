#pragma once

#include <vector>

#include "rung/batches.h"
#include "trainer/builtin/objective.h"
#include "trainer/kernels/small_product.h"
#include "trainer/model/network.h"

namespace rung {

// Objective::backward for a float32 network on the CPU that is only linear layers, activations and
// dropout. It builds no graph, and writes each gradient straight to its place. It draws the random
// numbers that Network::forward would.
class DenseStep {
 public:
  static bool handles(const plan::Model& model);

  // The network must outlive this.
  DenseStep(const Network& network, Loss loss);

  at::Tensor operator()(const Batch& batch, double share);

 private:
  // Its tensors are kept from step to step, and have a row for each sample.
  struct Stage {
    Network::Layer* layer;
    at::Tensor output;
    at::Tensor slopes;  // Of an activation or a dropout: each output's derivative by its input.
    at::Tensor input_gradient;  // Of a linear layer.
  };
  // A contiguous matrix, or its transpose.
  struct Factor {
    const at::Tensor& matrix;
    bool transposed = false;
  };

  void allocate(const at::Tensor& inputs);
  void forward(Stage& stage, const at::Tensor& input);
  // product = left x right + bias, unless that is undefined.
  void multiply(Factor left, Factor right, const at::Tensor& bias, at::Tensor& product);

  Loss loss_;
  std::vector<Stage> stages_;
  std::size_t first_linear_ = 0;
  SmallProduct small_product_;
};

}  // namespace rung
