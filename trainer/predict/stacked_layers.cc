#include "trainer/predict/stacked_layers.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>

#include <algorithm>

#include "trainer/kernels/small_linear.h"

namespace rung {
namespace {

// The part of a stacked tensor, which may be undefined, that belongs to some members.
at::Tensor part_of(const at::Tensor& stacked, MemberRange members) {
  if (!stacked.defined() || stacked.size(0) == members.count) return stacked;
  return stacked.narrow(0, members.first, members.count);
}

plan::Sizes with_sample(plan::Sizes leading, const plan::Sizes& sample) {
  for (const std::int64_t size : sample) leading.push_back(size);
  return leading;
}

at::Tensor for_each_member(const at::Tensor& x, MemberRange members) {
  plan::Sizes sizes = x.sizes().vec();
  sizes[0] = members.count;
  return x.expand(sizes);
}

// Convolutions and pooling take the members side by side, as [rows, members * channels, ...].
// Between two such layers, neither direction copies.
at::Tensor members_as_channels(const at::Tensor& x) { return x.transpose(0, 1).flatten(1, 2); }
at::Tensor channels_as_members(const at::Tensor& x, std::int64_t members) {
  return x.unflatten(1, {members, -1}).transpose(0, 1);
}

at::Tensor apply_small_linears(std::span<const SmallLinear> linears, const at::Tensor& input,
                               std::int64_t outputs) {
  const at::Tensor x = input.contiguous();
  at::DimVector sizes(x.sizes());
  sizes.front() = std::ssize(linears);
  sizes.back() = outputs;
  at::Tensor y = at::empty(sizes, x.options());
  const std::int64_t rows = x.numel() / x.size(0) / x.size(-1);
  const std::int64_t member_stride = x.size(0) == 1 ? 0 : rows * x.size(-1);
  const float* in = x.const_data_ptr<float>();
  float* out = y.mutable_data_ptr<float>();
  for (const SmallLinear& linear : linears) {
    linear.apply(in, rows, out);
    in += member_stride;
    out += rows * outputs;
  }
  return y;
}

at::Tensor activate(const plan::Activation& activation, const at::Tensor& x) {
  using enum plan::Activation::Kind;
  switch (activation.kind) {
    case kRelu:
      return x.relu();
    case kLeakyRelu:
      return at::leaky_relu(x, activation.parameter);
    case kElu:
      return at::elu(x, activation.parameter);
    case kGelu:
      return at::gelu(x);
    case kSilu:
      return at::silu(x);
    case kMish:
      return at::mish(x);
    case kSoftplus:
      return at::softplus(x);
    case kTanh:
      return x.tanh();
    case kSigmoid:
      break;
  }
  return x.sigmoid();
}

// Stacks the layers at one place of the models.
class LayerStacker {
 public:
  LayerStacker(std::span<const TrainedModel> models, std::size_t place, c10::Device device)
      : models_(models), place_(place), layer_(models.front().layers[place]), device_(device) {}

  // Whether the stacked layer does the work of the next one too.
  bool absorbs_next() const { return is_small_linear() && relu_follows(); }

  StackedLayer operator()(const plan::Linear& linear) const {
    if (is_small_linear()) return small_linear(linear);
    const at::Tensor weight = stacked("weight", {linear.out_features, linear.in_features});
    const at::Tensor bias = stacked("bias", {1, linear.out_features});
    return [weight, bias, output = layer_.output](const at::Tensor& x, MemberRange members) {
      const at::Tensor rows = for_each_member(x.flatten(1, -2), members);
      const at::Tensor matrices = part_of(weight, members).transpose(1, 2);
      const at::Tensor y =
          bias.defined() ? part_of(bias, members).baddbmm(rows, matrices) : rows.bmm(matrices);
      return y.view(with_sample({members.count, x.size(1)}, output));
    };
  }

  StackedLayer operator()(const plan::Conv& conv) const {
    const at::Tensor weight =
        stacked("weight",
                with_sample({conv.out_channels, conv.in_channels / conv.groups}, conv.kernel_size));
    const at::Tensor bias = stacked("bias", {conv.out_channels});
    return [conv, weight, bias](const at::Tensor& x, MemberRange members) {
      // Filters that all read the same channels need no groups to keep them apart.
      const at::Tensor input = conv.groups == 1 ? x : for_each_member(x, members);
      const at::Tensor y = at::convolution(
          members_as_channels(input), part_of(weight, members).flatten(0, 1),
          bias.defined() ? part_of(bias, members).flatten() : bias, conv.stride, conv.padding,
          conv.dilation, /*transposed=*/false, /*output_padding=*/0, input.size(0) * conv.groups);
      return channels_as_members(y, members.count);
    };
  }

  StackedLayer operator()(const plan::BatchNorm& norm) const {
    plan::Sizes shape(layer_.input.size(), 1);
    shape.front() = norm.num_features;
    return scale_and_shift(shape);
  }

  StackedLayer operator()(const plan::LayerNorm& norm) const {
    plan::Sizes ones(layer_.input.size() - norm.normalized_shape.size(), 1);
    StackedLayer affine;
    if (norm.elementwise_affine) affine = scale_and_shift(with_sample(ones, norm.normalized_shape));
    return [norm, affine](const at::Tensor& x, MemberRange members) {
      const at::Tensor y = at::layer_norm(x, norm.normalized_shape, {}, {}, norm.eps);
      return affine ? affine(y, members) : y;
    };
  }

  // The members' tables lie end to end, and each member's indices are shifted to its own.
  StackedLayer operator()(const plan::Embedding& embedding) const {
    const at::Tensor table =
        stacked("weight", {embedding.num_embeddings, embedding.embedding_dim}).flatten(0, 1);
    const at::Tensor shifts =
        at::arange(0, table.size(0), embedding.num_embeddings, table.options().dtype(at::kLong))
            .view(with_sample({-1, 1}, plan::Sizes(layer_.input.size(), 1)));
    return [table, shifts](const at::Tensor& x, MemberRange members) {
      return at::embedding(table, x.add(part_of(shifts, members)));
    };
  }

  StackedLayer operator()(const plan::Pool& pool) const {
    return [pool](const at::Tensor& x, MemberRange /*members*/) {
      const auto& [kind, kernel, stride, padding] = pool;
      at::Tensor y = members_as_channels(x);
      if (kind == plan::Pool::Kind::kMax) {
        y = (kernel.size() == 1 ? at::max_pool1d : at::max_pool2d)(y, kernel, stride, padding, 1,
                                                                   false);
      } else if (kernel.size() == 1) {
        y = at::avg_pool1d(y, kernel, stride, padding);
      } else {
        y = at::avg_pool2d(y, kernel, stride, padding);
      }
      return channels_as_members(y, x.size(0));
    };
  }

  StackedLayer operator()(const plan::Activation& activation) const {
    return [activation](const at::Tensor& x, MemberRange) { return activate(activation, x); };
  }

  StackedLayer operator()(const plan::Flatten& /*flatten*/) const { return reshape(); }
  StackedLayer operator()(const plan::Reshape& /*reshape*/) const { return reshape(); }
  StackedLayer operator()(const plan::Dropout& /*dropout*/) const { return reshape(); }

 private:
  bool is_small_linear() const {
    return device_.is_cpu() && std::holds_alternative<plan::Linear>(layer_.operation) &&
           std::ssize(layer_.tensors.at("weight")) <= SmallLinear::kMostWeights;
  }

  bool relu_follows() const {
    const std::vector<TrainedLayer>& layers = models_.front().layers;
    if (place_ + 1 == layers.size()) return false;
    const auto* next = std::get_if<plan::Activation>(&layers[place_ + 1].operation);
    return next != nullptr && next->kind == plan::Activation::Kind::kRelu;
  }

  // [members, shape...], or undefined if the layer has no such tensor.
  at::Tensor stacked(const std::string& name, const plan::Sizes& shape) const {
    if (!layer_.tensors.contains(name)) return {};
    const at::Tensor all = at::empty(with_sample({std::ssize(models_)}, shape), at::kFloat);
    float* out = all.mutable_data_ptr<float>();
    for (const TrainedModel& model : models_) {
      out = std::ranges::copy(model.layers[place_].tensors.at(name), out).out;
    }
    return all.to(device_);
  }

  StackedLayer small_linear(const plan::Linear& linear) const {
    std::vector<SmallLinear> linears;
    for (const TrainedModel& model : models_) {
      const auto& tensors = model.layers[place_].tensors;
      linears.emplace_back(
          SmallLinear::Options{linear.in_features, linear.out_features, relu_follows()},
          tensors.at("weight").data(), linear.bias ? tensors.at("bias").data() : nullptr);
    }
    return [linears = std::move(linears), linear](const at::Tensor& x, MemberRange members) {
      return apply_small_linears(std::span(linears).subspan(members.first, members.count), x,
                                 linear.out_features);
    };
  }

  // `shape` broadcasts over one sample.
  StackedLayer scale_and_shift(const plan::Sizes& shape) const {
    const at::Tensor scale = stacked("weight", with_sample({1}, shape));
    const at::Tensor shift = stacked("bias", with_sample({1}, shape));
    return [scale, shift](const at::Tensor& x, MemberRange members) {
      return x.mul(part_of(scale, members)).add_(part_of(shift, members));
    };
  }

  StackedLayer reshape() const {
    return [output = layer_.output](const at::Tensor& x, MemberRange /*members*/) {
      return x.reshape(with_sample({x.size(0), x.size(1)}, output));
    };
  }

  std::span<const TrainedModel> models_;
  std::size_t place_;
  const TrainedLayer& layer_;
  c10::Device device_;
};

}  // namespace

std::vector<StackedLayer> stack_layers(std::span<const TrainedModel> models, c10::Device device) {
  const std::vector<TrainedLayer>& layers = models.front().layers;
  std::vector<StackedLayer> stacked;
  for (std::size_t place = 0; place < layers.size(); ++place) {
    const LayerStacker stacker(models, place, device);
    stacked.push_back(std::visit(stacker, layers[place].operation));
    if (stacker.absorbs_next()) ++place;
  }
  return stacked;
}

}  // namespace rung
