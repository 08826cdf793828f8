#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <span>
#include <vector>

#include "trainer/model/plan.h"

namespace rung {

// The values of a contiguous float32 tensor on the CPU.
inline std::span<float> floats_in(const at::Tensor& tensor) {
  return {tensor.mutable_data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

// Fills such a tensor with dropout's factors, from one draw of LibTorch's
// generator. LibTorch's own dropout draws twice for each value, in a quarter of a small step's
// time.
void draw_dropout_mask(double p, const at::Tensor& mask);

// The nn.Sequential of a plan, with its keys, initialised as PyTorch would from LibTorch's
// generator. A batch norm that meets a single value per channel, which PyTorch refuses to train on,
// uses its running statistics.
class Network : public torch::nn::Module {
 public:
  class Layer : public torch::nn::Module {
   public:
    explicit Layer(plan::Layer planned);
    at::Tensor forward(const at::Tensor& input);

    const plan::Layer& planned() const { return planned_; }
    // Undefined in a layer that has none.
    const at::Tensor& weight() const { return weight_; }
    const at::Tensor& bias() const { return bias_; }

   private:
    void add_weights(at::IntArrayRef shape, bool with_bias);
    void add_scale_and_shift(at::IntArrayRef shape);

    at::Tensor compute(const plan::Linear& linear, const at::Tensor& input);
    at::Tensor compute(const plan::Conv& conv, const at::Tensor& input);
    at::Tensor compute(const plan::BatchNorm& norm, const at::Tensor& input);
    at::Tensor compute(const plan::LayerNorm& norm, const at::Tensor& input);
    at::Tensor compute(const plan::Embedding& embedding, const at::Tensor& input);
    static at::Tensor compute(const plan::Pool& pool, const at::Tensor& input);
    static at::Tensor compute(const plan::Flatten& flatten, const at::Tensor& input);
    at::Tensor compute(const plan::Reshape& reshape, const at::Tensor& input);
    at::Tensor compute(const plan::Dropout& dropout, const at::Tensor& input);
    static at::Tensor compute(const plan::Activation& activation, const at::Tensor& input);

    plan::Layer planned_;
    at::Tensor weight_;
    at::Tensor bias_;
    at::Tensor running_mean_;
    at::Tensor running_var_;
    at::Tensor num_batches_tracked_;
  };

  explicit Network(const plan::Model& model);

  // A batch of float32 samples, or of int64 if the plan has an embedding.
  at::Tensor forward(at::Tensor batch);

  const std::vector<std::shared_ptr<Layer>>& layers() const { return layers_; }

 private:
  std::vector<std::shared_ptr<Layer>> layers_;
};

}  // namespace rung
