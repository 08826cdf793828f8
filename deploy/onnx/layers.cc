#include "deploy/onnx/layers.h"

#include <numbers>
#include <numeric>

namespace rung::onnx {
namespace {

Integers concatenated(Integers first, const Integers& second) {
  for (const std::int64_t size : second) first.push_back(size);
  return first;
}

// Spelt in old and simple operators, which every runtime has.
struct LayerNodes {
  Graph& graph;
  const TrainedLayer& layer;
  const Value& x;

  Value tensor(const std::string& name, const Integers& shape) const {
    return graph.floats(layer.tensors.at(name), shape);
  }

  Value scale_and_shift(const Value& input, const Integers& shape) const {
    const Value scaled = graph.node("Mul", {input, tensor("weight", shape)});
    return graph.node("Add", {scaled, tensor("bias", shape)});
  }

  Value reshape() const {
    return graph.node("Reshape", {x, graph.integers(concatenated({-1}, layer.output))});
  }

  Value operator()(const plan::Linear& linear) const {
    const std::vector<float>& weight = layer.tensors.at("weight");
    std::vector<float> transposed;
    transposed.reserve(weight.size());
    for (std::int64_t in = 0; in < linear.in_features; ++in) {
      for (std::int64_t out = 0; out < linear.out_features; ++out)
        transposed.push_back(weight[out * linear.in_features + in]);
    }
    const Value product = graph.node(
        "MatMul", {x, graph.floats(transposed, {linear.in_features, linear.out_features})});
    return linear.bias ? graph.node("Add", {product, tensor("bias", {linear.out_features})})
                       : product;
  }

  Value operator()(const plan::Conv& conv) const {
    std::vector<Value> inputs = {
        x, tensor("weight", concatenated({conv.out_channels, conv.in_channels / conv.groups},
                                         conv.kernel_size))};
    if (conv.bias) inputs.push_back(tensor("bias", {conv.out_channels}));
    return graph.node("Conv", inputs,
                      {{"kernel_shape", conv.kernel_size},
                       {"strides", conv.stride},
                       {"pads", concatenated(conv.padding, conv.padding)},
                       {"dilations", conv.dilation},
                       {"group", conv.groups}});
  }

  Value operator()(const plan::BatchNorm& norm) const {
    return scale_and_shift(x,
                           concatenated({norm.num_features}, Integers(layer.input.size() - 1, 1)));
  }

  Value operator()(const plan::LayerNorm& norm) const {
    Integers axes(norm.normalized_shape.size());
    std::iota(axes.begin(), axes.end(), -std::ssize(axes));
    const auto mean = [&](const Value& of) {
      return graph.node("ReduceMean", {of}, {{"axes", axes}});
    };
    const Value centred = graph.node("Sub", {x, mean(x)});
    const Value variance = mean(graph.node("Mul", {centred, centred}));
    const Value deviation =
        graph.node("Sqrt", {graph.node("Add", {variance, graph.scalar(norm.eps)})});
    const Value normal = graph.node("Div", {centred, deviation});
    return norm.elementwise_affine ? scale_and_shift(normal, norm.normalized_shape) : normal;
  }

  Value operator()(const plan::Embedding& embedding) const {
    const Value table = tensor("weight", {embedding.num_embeddings, embedding.embedding_dim});
    return graph.node("Gather", {table, graph.node("Cast", {x}, {{"to", kInt64}})});
  }

  Value operator()(const plan::Pool& pool) const {
    Attributes window = {{"kernel_shape", pool.kernel_size},
                         {"strides", pool.stride},
                         {"pads", concatenated(pool.padding, pool.padding)}};
    if (pool.kind == plan::Pool::Kind::kMax) return graph.node("MaxPool", {x}, window);
    window["count_include_pad"] = std::int64_t{1};
    return graph.node("AveragePool", {x}, window);
  }

  Value operator()(const plan::Flatten& /*flatten*/) const { return reshape(); }
  Value operator()(const plan::Reshape& /*reshape*/) const { return reshape(); }
  Value operator()(const plan::Dropout& /*dropout*/) const { return x; }

  Value operator()(const plan::Activation& activation) const {
    const Attributes alpha = {{"alpha", static_cast<float>(activation.parameter)}};
    using enum plan::Activation::Kind;
    switch (activation.kind) {
      case kRelu:
        return graph.node("Relu", {x});
      case kLeakyRelu:
        return graph.node("LeakyRelu", {x}, alpha);
      case kElu:
        return graph.node("Elu", {x}, alpha);
      case kGelu:
        return gelu();
      case kSilu:
        return graph.node("Mul", {x, graph.node("Sigmoid", {x})});
      case kMish:
        return graph.node("Mul", {x, graph.node("Tanh", {graph.node("Softplus", {x})})});
      case kSoftplus:
        return graph.node("Softplus", {x});
      case kTanh:
        return graph.node("Tanh", {x});
      case kSigmoid:
        break;
    }
    return graph.node("Sigmoid", {x});
  }

  Value gelu() const {
    const Value erf =
        graph.node("Erf", {graph.node("Div", {x, graph.scalar(std::numbers::sqrt2)})});
    const Value doubled = graph.node("Mul", {x, graph.node("Add", {erf, graph.scalar(1)})});
    return graph.node("Mul", {doubled, graph.scalar(0.5)});
  }
};

}  // namespace

Value add_layers(Graph& graph, const TrainedModel& model, Value input) {
  for (const TrainedLayer& layer : model.layers)
    input = std::visit(LayerNodes{graph, layer, input}, layer.operation);
  return model.layers.back().output.size() == 1 ? input : graph.node("Flatten", {input});
}

}  // namespace rung::onnx
