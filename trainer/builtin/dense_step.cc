#include "trainer/builtin/dense_step.h"

#include <ATen/Parallel.h>

#include <algorithm>

#include "trainer/kernels/elementwise.h"

namespace rung {
namespace {

template <typename... Kinds>
bool is_one_of(const plan::Layer& layer) {
  return (std::holds_alternative<Kinds>(layer.operation) || ...);
}

void activate(Network::Layer& layer, const plan::Activation& activation, const at::Tensor& input,
              at::Tensor& output, at::Tensor& slopes) {
  using enum plan::Activation::Kind;
  if (activation.kind == kRelu || activation.kind == kSilu) {
    const auto kernel = activation.kind == kRelu ? elementwise::relu : elementwise::silu;
    return kernel(floats_in(input), floats_in(output).data(), floats_in(slopes).data());
  }
  output = layer.forward(input);
  const at::Tensor gradient = at::ones_like(input);
  switch (activation.kind) {
    case kLeakyRelu:
      slopes = at::leaky_relu_backward(gradient, input, activation.parameter, false);
      break;
    case kElu:
      slopes = at::elu_backward(gradient, activation.parameter, 1, 1, false, input);
      break;
    case kGelu:
      slopes = at::gelu_backward(gradient, input);
      break;
    case kMish:
      slopes = at::mish_backward(gradient, input);
      break;
    case kSoftplus:
      slopes = at::softplus_backward(gradient, input, 1, 20);
      break;
    case kTanh:
      slopes = at::tanh_backward(gradient, output);
      break;
    default:
      slopes = at::sigmoid_backward(gradient, output);
  }
}

}  // namespace

bool DenseStep::handles(const plan::Model& model) {
  return std::ranges::all_of(model.layers, [](const plan::Layer& layer) {
    return is_one_of<plan::Flatten, plan::Reshape, plan::Activation, plan::Dropout>(layer) ||
           (is_one_of<plan::Linear>(layer) && layer.input.size() == 1);
  });
}

DenseStep::DenseStep(const Network& network, Loss loss) : loss_(std::move(loss)) {
  for (const auto& layer : network.layers()) {
    const auto* dropout = std::get_if<plan::Dropout>(&layer->planned().operation);
    // Samples stay flat throughout, so there is nothing to rearrange.
    const bool does_nothing = is_one_of<plan::Flatten, plan::Reshape>(layer->planned()) ||
                              (dropout != nullptr && dropout->p == 0);
    if (!does_nothing) stages_.push_back({layer.get()});
  }
  while (!stages_.at(first_linear_).layer->weight().defined()) ++first_linear_;
}

at::Tensor DenseStep::operator()(const Batch& batch, double share) {
  const at::NoGradGuard no_grad;
  const at::AutoDispatchBelowADInplaceOrView straight_to_kernels;
  const at::Tensor inputs = batch.inputs.flatten(1).contiguous();
  const auto input_of = [&](std::size_t stage) -> const at::Tensor& {
    return stage == 0 ? inputs : stages_[stage - 1].output;
  };
  allocate(inputs);
  for (std::size_t i = 0; i < stages_.size(); ++i) forward(stages_[i], input_of(i));

  auto [loss, gradient] = loss_.differentiate(stages_.back().output, batch.targets, share);
  for (std::size_t i = stages_.size() - 1;; --i) {
    Stage& stage = stages_[i];
    const at::Tensor& weight = stage.layer->weight();
    if (!weight.defined()) {
      elementwise::scale(floats_in(gradient), floats_in(stage.slopes).data());
      continue;
    }
    multiply({gradient, /*transposed=*/true}, {input_of(i)}, {}, weight.mutable_grad());
    if (const at::Tensor& bias = stage.layer->bias(); bias.defined()) {
      elementwise::sum_rows(floats_in(gradient).data(), gradient.size(0), floats_in(bias.grad()));
    }
    if (i == first_linear_) return loss;
    multiply({gradient}, {weight}, {}, stage.input_gradient);
    gradient = stage.input_gradient;
  }
}

void DenseStep::allocate(const at::Tensor& inputs) {
  const std::int64_t rows = inputs.size(0);
  if (stages_[0].output.defined() && stages_[0].output.size(0) == rows) return;
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    const plan::Layer& layer = stage.layer->planned();
    stage.output = at::empty({rows, plan::element_count(layer.output)});
    if (!stage.layer->weight().defined()) {
      stage.slopes = at::empty_like(stage.output);
    } else if (i > first_linear_) {
      stage.input_gradient = at::empty({rows, plan::element_count(layer.input)});
    }
  }
}

void DenseStep::forward(Stage& stage, const at::Tensor& input) {
  const plan::Operation& operation = stage.layer->planned().operation;
  if (const auto* activation = std::get_if<plan::Activation>(&operation)) {
    activate(*stage.layer, *activation, input, stage.output, stage.slopes);
  } else if (const auto* dropout = std::get_if<plan::Dropout>(&operation)) {
    draw_dropout_mask(dropout->p, stage.slopes);
    elementwise::multiply(floats_in(input), floats_in(stage.slopes).data(),
                          floats_in(stage.output).data());
  } else {
    multiply({input}, {stage.layer->weight(), /*transposed=*/true}, stage.layer->bias(),
             stage.output);
  }
}

void DenseStep::multiply(Factor left, Factor right, const at::Tensor& bias, at::Tensor& product) {
  const auto raw = [](const Factor& factor) {
    return SmallProduct::Matrix{.values = floats_in(factor.matrix).data(),
                                .rows = factor.matrix.size(factor.transposed ? 1 : 0),
                                .columns = factor.matrix.size(factor.transposed ? 0 : 1),
                                .transposed = factor.transposed};
  };
  if (at::get_num_threads() == 1 &&
      small_product_.try_multiply(raw(left), raw(right),
                                  bias.defined() ? floats_in(bias).data() : nullptr,
                                  floats_in(product).data())) {
    return;
  }
  const auto tensor = [](const Factor& factor) {
    return factor.transposed ? factor.matrix.t() : factor.matrix;
  };
  if (bias.defined()) {
    at::addmm_out(product, bias, tensor(left), tensor(right));
  } else {
    at::mm_out(product, tensor(left), tensor(right));
  }
}

}  // namespace rung
