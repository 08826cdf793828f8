#pragma once

#include <vector>

#include "rung/batches.h"
#include "trainer/builtin/objective.h"
#include "trainer/kernels/sparse_product.h"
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
  struct Stage {
    Network::Layer* layer;
    at::Tensor input;
    at::Tensor output;
    at::Tensor mask;  // Of a dropout.
  };

  void forward(Stage& stage);
  void write_gradients(const Stage& stage, const at::Tensor& gradient);
  at::Tensor input_gradient(const Stage& stage, const at::Tensor& gradient);
  // product = left x right + bias, unless that is undefined.
  void multiply(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias,
                at::Tensor& product);

  Loss loss_;
  std::vector<Stage> stages_;
  std::size_t first_linear_ = 0;
  SparseProduct sparse_product_;
};

}  // namespace rung
