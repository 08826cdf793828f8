#include "trainer/model/network.h"

#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <mutex>

#include "trainer/kernels/elementwise.h"

namespace rung {

void draw_dropout_mask(double p, const at::Tensor& mask) {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  elementwise::dropout_mask(generator.get<at::CPUGeneratorImpl>()->random64(), p, floats_in(mask));
}

Network::Network(const plan::Model& model) {
  for (const plan::Layer& layer : model.layers) {
    layers_.push_back(
        register_module(std::to_string(layers_.size()), std::make_shared<Layer>(layer)));
  }
}

at::Tensor Network::forward(at::Tensor batch) {
  for (const auto& layer : layers_) batch = layer->forward(batch);
  return batch;
}

Network::Layer::Layer(plan::Layer planned) : planned_(std::move(planned)) {
  const plan::Operation& operation = planned_.operation;
  if (const auto* linear = std::get_if<plan::Linear>(&operation)) {
    add_weights({linear->out_features, linear->in_features}, linear->bias);
  } else if (const auto* conv = std::get_if<plan::Conv>(&operation)) {
    add_weights(plan::state_entries({{planned_}}).front().shape, conv->bias);
  } else if (const auto* batch_norm = std::get_if<plan::BatchNorm>(&operation)) {
    if (batch_norm->affine) add_scale_and_shift({batch_norm->num_features});
    running_mean_ = register_buffer("running_mean", at::zeros({batch_norm->num_features}));
    running_var_ = register_buffer("running_var", at::ones({batch_norm->num_features}));
    num_batches_tracked_ = register_buffer("num_batches_tracked", at::zeros({}, at::kLong));
  } else if (const auto* layer_norm = std::get_if<plan::LayerNorm>(&operation)) {
    if (layer_norm->elementwise_affine) add_scale_and_shift(layer_norm->normalized_shape);
  } else if (const auto* embedding = std::get_if<plan::Embedding>(&operation)) {
    const at::Tensor table = at::randn({embedding->num_embeddings, embedding->embedding_dim});
    if (embedding->padding_idx) table[*embedding->padding_idx].zero_();
    weight_ = register_parameter("weight", table);
  }
}

void Network::Layer::add_weights(at::IntArrayRef shape, bool with_bias) {
  const double bound = 1 / std::sqrt(c10::multiply_integers(shape.slice(1)));
  weight_ = register_parameter("weight", at::empty(shape).uniform_(-bound, bound));
  if (with_bias) bias_ = register_parameter("bias", at::empty({shape[0]}).uniform_(-bound, bound));
}

void Network::Layer::add_scale_and_shift(at::IntArrayRef shape) {
  weight_ = register_parameter("weight", at::ones(shape));
  bias_ = register_parameter("bias", at::zeros(shape));
}

at::Tensor Network::Layer::forward(const at::Tensor& input) {
  return std::visit([&](const auto& operation) { return this->compute(operation, input); },
                    planned_.operation);
}

at::Tensor Network::Layer::compute(const plan::Linear& /*linear*/, const at::Tensor& input) {
  return at::linear(input, weight_, bias_);
}

at::Tensor Network::Layer::compute(const plan::Conv& conv, const at::Tensor& input) {
  if (conv.kernel_size.size() == 1) {
    return at::conv1d(input, weight_, bias_, conv.stride, conv.padding, conv.dilation, conv.groups);
  }
  return at::conv2d(input, weight_, bias_, conv.stride, conv.padding, conv.dilation, conv.groups);
}

at::Tensor Network::Layer::compute(const plan::BatchNorm& norm, const at::Tensor& input) {
  const bool measure = is_training() && input.numel() > norm.num_features;
  if (measure) num_batches_tracked_.add_(1);
  return at::batch_norm(input, weight_, bias_, running_mean_, running_var_, measure, norm.momentum,
                        norm.eps, /*cudnn_enabled=*/true);
}

at::Tensor Network::Layer::compute(const plan::LayerNorm& norm, const at::Tensor& input) {
  return at::layer_norm(input, norm.normalized_shape, weight_, bias_, norm.eps);
}

at::Tensor Network::Layer::compute(const plan::Embedding& embedding, const at::Tensor& input) {
  return at::embedding(weight_, input, embedding.padding_idx.value_or(-1));
}

at::Tensor Network::Layer::compute(const plan::Pool& pool, const at::Tensor& input) {
  const auto& [kind, kernel, stride, padding] = pool;
  if (kind == plan::Pool::Kind::kMax) {
    return kernel.size() == 1 ? at::max_pool1d(input, kernel, stride, padding)
                              : at::max_pool2d(input, kernel, stride, padding);
  }
  return kernel.size() == 1 ? at::avg_pool1d(input, kernel, stride, padding)
                            : at::avg_pool2d(input, kernel, stride, padding);
}

at::Tensor Network::Layer::compute(const plan::Flatten& /*flatten*/, const at::Tensor& input) {
  return input.flatten(1);
}

at::Tensor Network::Layer::compute(const plan::Reshape& /*reshape*/, const at::Tensor& input) {
  return input.flatten(1).unflatten(1, planned_.output);
}

at::Tensor Network::Layer::compute(const plan::Dropout& dropout, const at::Tensor& input) {
  if (!is_training() || dropout.p == 0) return input;
  if (!input.is_cpu() || input.scalar_type() != at::kFloat)
    return at::dropout(input, dropout.p, /*train=*/true);
  const at::Tensor mask = at::empty(input.sizes());
  draw_dropout_mask(dropout.p, mask);
  return input * mask;
}

at::Tensor Network::Layer::compute(const plan::Activation& activation, const at::Tensor& input) {
  using enum plan::Activation::Kind;
  switch (activation.kind) {
    case kRelu:
      return at::relu(input);
    case kLeakyRelu:
      return at::leaky_relu(input, activation.parameter);
    case kElu:
      return at::elu(input, activation.parameter);
    case kGelu:
      return at::gelu(input);
    case kSilu:
      return at::silu(input);
    case kMish:
      return at::mish(input);
    case kSoftplus:
      return at::softplus(input);
    case kTanh:
      return at::tanh(input);
    case kSigmoid:
      break;
  }
  return at::sigmoid(input);
}

}  // namespace rung
