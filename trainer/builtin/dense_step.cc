#include "trainer/builtin/dense_step.h"

#include <ATen/Parallel.h>

#include <algorithm>

namespace rung {
namespace {

template <typename... Kinds>
bool is_one_of(const plan::Layer& layer) {
  return (std::holds_alternative<Kinds>(layer.operation) || ...);
}

// Of a contiguous tensor, or of its transpose.
SparseProduct::Matrix as_matrix(const at::Tensor& tensor) {
  return {.values = tensor.const_data_ptr<float>(),
          .rows = tensor.size(0),
          .columns = tensor.size(1),
          .transposed = !tensor.is_contiguous()};
}

at::Tensor activation_gradient(const plan::Activation& activation, const at::Tensor& gradient,
                               const at::Tensor& input, const at::Tensor& output) {
  using enum plan::Activation::Kind;
  switch (activation.kind) {
    case kRelu:
      return at::threshold_backward(gradient, output, 0);
    case kLeakyRelu:
      return at::leaky_relu_backward(gradient, input, activation.parameter, false);
    case kElu:
      return at::elu_backward(gradient, activation.parameter, 1, 1, false, input);
    case kGelu:
      return at::gelu_backward(gradient, input);
    case kSilu:
      return at::silu_backward(gradient, input);
    case kMish:
      return at::mish_backward(gradient, input);
    case kSoftplus:
      return at::softplus_backward(gradient, input, 1, 20);
    case kTanh:
      return at::tanh_backward(gradient, output);
    case kSigmoid:
      break;
  }
  return at::sigmoid_backward(gradient, output);
}

}  // namespace

bool DenseStep::handles(const plan::Model& model) {
  return std::ranges::all_of(model.layers, [](const plan::Layer& layer) {
    return is_one_of<plan::Flatten, plan::Reshape, plan::Activation, plan::Dropout>(layer) ||
           (is_one_of<plan::Linear>(layer) && layer.input.size() == 1);
  });
}

DenseStep::DenseStep(const Network& network, Loss loss) : loss_(std::move(loss)) {
  // Samples stay flat throughout, so there is nothing to rearrange.
  for (const auto& layer : network.layers()) {
    if (!is_one_of<plan::Flatten, plan::Reshape>(layer->planned()))
      stages_.push_back({layer.get()});
  }
  while (!stages_.at(first_linear_).layer->weight().defined()) ++first_linear_;
}

at::Tensor DenseStep::operator()(const Batch& batch, double share) {
  const at::NoGradGuard no_grad;
  const at::AutoDispatchBelowADInplaceOrView straight_to_kernels;
  at::Tensor values = batch.inputs.flatten(1).contiguous();
  for (Stage& stage : stages_) {
    stage.input = values;
    forward(stage);
    values = stage.output;
  }
  auto [loss, gradient] = loss_.differentiate(values, batch.targets, share);
  for (std::size_t i = stages_.size() - 1;; --i) {
    if (stages_[i].layer->weight().defined()) write_gradients(stages_[i], gradient);
    if (i == first_linear_) return loss;
    gradient = input_gradient(stages_[i], gradient);
  }
}

void DenseStep::forward(Stage& stage) {
  const auto* dropout = std::get_if<plan::Dropout>(&stage.layer->planned().operation);
  if (const at::Tensor& weight = stage.layer->weight(); weight.defined()) {
    stage.output = at::empty({stage.input.size(0), weight.size(0)});
    multiply(stage.input, weight.t(), stage.layer->bias(), stage.output);
  } else if (dropout == nullptr) {
    stage.output = stage.layer->forward(stage.input);
  } else if (dropout->p == 0) {
    stage.output = stage.input;
  } else {
    const double kept = 1 - dropout->p;
    stage.mask = kept == 0 ? at::zeros_like(stage.input)
                           : at::empty_like(stage.input).bernoulli_(kept).div_(kept);
    stage.output = stage.input * stage.mask;
  }
}

void DenseStep::write_gradients(const Stage& stage, const at::Tensor& gradient) {
  multiply(gradient.t(), stage.input, {}, stage.layer->weight().mutable_grad());
  if (const at::Tensor& bias = stage.layer->bias(); bias.defined()) {
    at::sum_out(bias.mutable_grad(), gradient, 0);
  }
}

at::Tensor DenseStep::input_gradient(const Stage& stage, const at::Tensor& gradient) {
  if (const auto* activation = std::get_if<plan::Activation>(&stage.layer->planned().operation)) {
    return activation_gradient(*activation, gradient, stage.input, stage.output);
  }
  if (const at::Tensor& weight = stage.layer->weight(); weight.defined()) {
    at::Tensor product = at::empty(stage.input.sizes());
    multiply(gradient, weight, {}, product);
    return product;
  }
  return stage.mask.defined() ? gradient * stage.mask : gradient;
}

void DenseStep::multiply(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias,
                         at::Tensor& product) {
  if (at::get_num_threads() == 1 &&
      sparse_product_.try_multiply(as_matrix(left), as_matrix(right),
                                   bias.defined() ? bias.const_data_ptr<float>() : nullptr,
                                   product.mutable_data_ptr<float>())) {
    return;
  }
  if (bias.defined()) {
    at::addmm_out(product, bias, left, right);
  } else {
    at::mm_out(product, left, right);
  }
}

}  // namespace rung
