#include "trainer/model/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/text.h"

namespace rung::plan {
namespace {

constexpr std::size_t kMaxLayers = 1000;
constexpr std::int64_t kMaxElements = std::int64_t{1} << 31;
constexpr std::int64_t kMaxWindow = 1 << 20;

// A layer as written: `name`, `{name: VALUE}` for its first option, or `{name: {option: VALUE}}`.
class Written {
 public:
  explicit Written(const Field& item, std::int64_t outputs = 1) : item_(item), outputs_(outputs) {
    if (item.json().is_string()) {
      name_ = item.text();
      return;
    }
    if (!item.json().is_object() || item.json().size() != 1) {
      item.expected("one layer, such as relu, {linear: 10} or {linear: {out_features: 10}}");
    }
    const Field member = item.members().front();
    name_ = member.name();
    if (!member.json().is_null()) value_ = member;
  }

  const std::string& name() const { return name_; }

  void allow(const std::vector<std::string_view>& options) {
    if (!options.empty()) first_ = options.front();
    if (!value_) return;
    if (options.empty() && value_->json() != Json::object()) {
      fail(fmt::format("{0} takes no options; write just {0}.", name_));
    }
    if (value_->json().is_object()) value_->allow_keys(options);
  }

  std::optional<Field> find(std::string_view option) const {
    if (!value_) return std::nullopt;
    if (value_->json().is_object()) return value_->find(option);
    return option == first_ ? value_ : std::nullopt;
  }

  Field at(std::string_view option) const {
    if (auto found = find(option)) return *found;
    fail(fmt::format("{0} needs {1}; write {{{0}: {{{1}: ...}}}}.", name_, option));
  }

  std::int64_t size(std::string_view option) const { return at(option).integer(1, kMaxElements); }

  // A size that may be left to rung, as that of the data's targets.
  std::int64_t width(std::string_view option) const {
    return at(option).json() == "auto" ? outputs_ : size(option);
  }

  bool flag(std::string_view option) const {
    const auto found = find(option);
    return !found || found->boolean();
  }

  double number(std::string_view option, double otherwise, double high) const {
    const auto found = find(option);
    return found ? found->number(0, high) : otherwise;
  }

  Sizes window(std::string_view option, std::int64_t low, const Sizes& otherwise) const {
    const auto found = find(option);
    return found ? window(*found, low, otherwise.size()) : otherwise;
  }

  static Sizes window(const Field& field, std::int64_t low, std::size_t dimensions) {
    Sizes sizes;
    if (!field.json().is_array()) {
      sizes.assign(dimensions, field.integer(low, kMaxWindow));
      return sizes;
    }
    for (const Field& entry : field.elements()) sizes.push_back(entry.integer(low, kMaxWindow));
    if (sizes.size() != dimensions) {
      field.expected(fmt::format("a number, or a list of {}", dimensions));
    }
    return sizes;
  }

  [[noreturn]] void fail(const std::string& message) const { item_.fail(message); }

 private:
  Field item_;
  std::int64_t outputs_;
  std::string name_;
  std::string first_;
  std::optional<Field> value_;
};

// Each parser turns `shape` from the layer's input into its output.
using Parser = Operation (*)(Written& layer, Sizes& shape);

Operation parse_linear(Written& layer, Sizes& shape) {
  layer.allow({"out_features", "bias"});
  const Linear linear{shape.back(), layer.width("out_features"), layer.flag("bias")};
  shape.back() = linear.out_features;
  return linear;
}

// The number of spatial dimensions: the layer's name says, or else the input does.
std::size_t spatial_dimensions(const Written& layer, const Sizes& shape) {
  const bool planar =
      layer.name().ends_with("2d") || (!layer.name().ends_with("1d") && shape.size() > 2);
  const std::size_t dimensions = planar ? 2 : 1;
  if (shape.size() == dimensions + 1) return dimensions;
  Sizes suggested = shape;
  suggested.insert(suggested.begin(), 1);
  layer.fail(fmt::format(
      "{} takes samples of shape [channels, {}], but these are {}; put {{reshape: {}}} before it.",
      layer.name(), planar ? "height, width" : "length", describe(shape),
      shape.size() == dimensions ? describe(suggested) : "[...]"));
}

void slide_window(const Written& layer, const Conv& window, Sizes& shape) {
  const Sizes input = shape;
  for (std::size_t i = 0; i < window.kernel_size.size(); ++i) {
    const std::int64_t reach = window.dilation[i] * (window.kernel_size[i] - 1) + 1;
    const std::int64_t room = shape[i + 1] + 2 * window.padding[i] - reach;
    if (room < 0) {
      layer.fail(fmt::format(
          "{}'s kernel of {} does not fit in samples of shape {}; use a smaller kernel, more "
          "padding or fewer such layers.",
          layer.name(), describe(window.kernel_size), describe(input)));
    }
    shape[i + 1] = room / window.stride[i] + 1;
  }
}

Sizes same_padding(const Field& field, const Conv& conv) {
  Sizes padding(conv.kernel_size.size(), 0);
  if (field.one_of({"same", "valid"}) == "valid") return padding;
  for (std::size_t i = 0; i < padding.size(); ++i) {
    const std::int64_t total = conv.dilation[i] * (conv.kernel_size[i] - 1);
    if (total % 2 != 0 || conv.stride[i] != 1) {
      field.fail("padding 'same' needs an odd kernel_size and a stride of 1; give a number.");
    }
    padding[i] = total / 2;
  }
  return padding;
}

Operation parse_conv(Written& layer, Sizes& shape) {
  layer.allow({"out_channels", "kernel_size", "stride", "padding", "dilation", "groups", "bias"});
  const std::size_t dimensions = spatial_dimensions(layer, shape);
  Conv conv{.in_channels = shape[0],
            .out_channels = layer.size("out_channels"),
            .kernel_size = Written::window(layer.at("kernel_size"), 1, dimensions),
            .stride = layer.window("stride", 1, Sizes(dimensions, 1)),
            .dilation = layer.window("dilation", 1, Sizes(dimensions, 1)),
            .groups = layer.find("groups") ? layer.size("groups") : 1,
            .bias = layer.flag("bias")};
  const auto padding = layer.find("padding");
  conv.padding = padding && padding->json().is_string()
                     ? same_padding(*padding, conv)
                     : layer.window("padding", 0, Sizes(dimensions, 0));
  if (conv.in_channels % conv.groups != 0 || conv.out_channels % conv.groups != 0) {
    layer.at("groups").expected(fmt::format("a divisor of both the {} input and {} output channels",
                                            conv.in_channels, conv.out_channels));
  }
  slide_window(layer, conv, shape);
  shape[0] = conv.out_channels;
  return conv;
}

Operation parse_pool(Written& layer, Sizes& shape) {
  layer.allow({"kernel_size", "stride", "padding"});
  const std::size_t dimensions = spatial_dimensions(layer, shape);
  Pool pool{.kind = layer.name().starts_with("max") ? Pool::Kind::kMax : Pool::Kind::kAverage,
            .kernel_size = Written::window(layer.at("kernel_size"), 1, dimensions),
            .padding = layer.window("padding", 0, Sizes(dimensions, 0))};
  pool.stride = layer.window("stride", 1, pool.kernel_size);
  for (std::size_t i = 0; i < dimensions; ++i) {
    if (2 * pool.padding[i] > pool.kernel_size[i]) {
      layer.at("padding").expected("at most half of kernel_size");
    }
  }
  slide_window(layer,
               {.kernel_size = pool.kernel_size,
                .stride = pool.stride,
                .padding = pool.padding,
                .dilation = Sizes(dimensions, 1)},
               shape);
  return pool;
}

Operation parse_batch_norm(Written& layer, Sizes& shape) {
  layer.allow({"eps", "momentum", "affine"});
  if (shape.size() > 3) {
    layer.fail(fmt::format(
        "batch_norm takes samples of up to 3 dimensions, but these are {}; reshape them first.",
        describe(shape)));
  }
  return BatchNorm{shape[0], layer.number("eps", 1e-5, 1), layer.number("momentum", 0.1, 1),
                   layer.flag("affine")};
}

Operation parse_layer_norm(Written& layer, Sizes& shape) {
  layer.allow({"normalized_shape", "eps", "elementwise_affine"});
  Sizes normalized{shape.back()};
  if (const auto field = layer.find("normalized_shape")) {
    normalized = Written::window(*field, 1, field->json().is_array() ? field->json().size() : 1);
    if (normalized.empty() || normalized.size() > shape.size() ||
        !std::equal(normalized.rbegin(), normalized.rend(), shape.rbegin())) {
      field->expected(fmt::format("the end of the samples' shape, {}", describe(shape)));
    }
  }
  return LayerNorm{normalized, layer.number("eps", 1e-5, 1), layer.flag("elementwise_affine")};
}

Operation parse_embedding(Written& layer, Sizes& shape) {
  layer.allow({"num_embeddings", "embedding_dim", "padding_idx"});
  Embedding embedding{layer.size("num_embeddings"), layer.size("embedding_dim")};
  if (const auto index = layer.find("padding_idx")) {
    embedding.padding_idx = index->integer(0, embedding.num_embeddings - 1);
  }
  shape.push_back(embedding.embedding_dim);
  return embedding;
}

Operation parse_flatten(Written& layer, Sizes& shape) {
  layer.allow({});
  shape = {element_count(shape)};
  return Flatten{};
}

// In floating point, so that it cannot overflow.
double volume(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

Operation parse_reshape(Written& layer, Sizes& shape) {
  layer.allow({"shape"});
  const Field field = layer.at("shape");
  Sizes target;
  for (const Field& entry : field.elements()) target.push_back(entry.integer(-1, kMaxElements));
  if (const auto free = std::ranges::find(target, -1); free != target.end()) {
    *free = 1;
    if (volume(target) > 0) *free = static_cast<std::int64_t>(volume(shape) / volume(target));
  }
  if (target.empty() || std::ranges::min(target) < 1 || volume(target) != volume(shape)) {
    field.expected(fmt::format("a shape of {} values, since the samples are {}",
                               element_count(shape), describe(shape)));
  }
  shape = target;
  return Reshape{};
}

Operation parse_dropout(Written& layer, Sizes& /*shape*/) {
  layer.allow({"p"});
  return Dropout{layer.number("p", 0.5, 1)};
}

template <Activation::Kind kKind>
Operation parse_activation(Written& layer, Sizes& /*shape*/) {
  if (kKind == Activation::Kind::kLeakyRelu) {
    layer.allow({"negative_slope"});
    return Activation{kKind, layer.number("negative_slope", 0.01, 1)};
  }
  if (kKind == Activation::Kind::kElu) {
    layer.allow({"alpha"});
    return Activation{kKind, layer.number("alpha", 1, 1e6)};
  }
  layer.allow({});
  return Activation{kKind, 0};
}

constexpr auto kParsers = std::to_array<std::pair<std::string_view, Parser>>({
    {"linear", parse_linear},
    {"conv1d", parse_conv},
    {"conv2d", parse_conv},
    {"batch_norm", parse_batch_norm},
    {"layer_norm", parse_layer_norm},
    {"embedding", parse_embedding},
    {"max_pool", parse_pool},
    {"max_pool1d", parse_pool},
    {"max_pool2d", parse_pool},
    {"avg_pool", parse_pool},
    {"avg_pool1d", parse_pool},
    {"avg_pool2d", parse_pool},
    {"flatten", parse_flatten},
    {"reshape", parse_reshape},
    {"dropout", parse_dropout},
    {"relu", parse_activation<Activation::Kind::kRelu>},
    {"leaky_relu", parse_activation<Activation::Kind::kLeakyRelu>},
    {"elu", parse_activation<Activation::Kind::kElu>},
    {"gelu", parse_activation<Activation::Kind::kGelu>},
    {"silu", parse_activation<Activation::Kind::kSilu>},
    {"mish", parse_activation<Activation::Kind::kMish>},
    {"softplus", parse_activation<Activation::Kind::kSoftplus>},
    {"tanh", parse_activation<Activation::Kind::kTanh>},
    {"sigmoid", parse_activation<Activation::Kind::kSigmoid>},
});

Parser parser_for(const Written& layer) {
  std::vector<std::string_view> names{"repeat"};
  for (const auto& [name, parser] : kParsers) {
    if (name == layer.name()) return parser;
    names.push_back(name);
  }
  layer.fail(fmt::format("unknown layer '{}'; {}", layer.name(), suggestion(layer.name(), names)));
}

// Calls visit(name, shape, trainable) for each tensor of a layer's state.
template <typename Visit>
void for_each_tensor(const Operation& operation, const Visit& visit) {
  if (const auto* linear = std::get_if<Linear>(&operation)) {
    visit("weight", {linear->out_features, linear->in_features}, true);
    if (linear->bias) visit("bias", {linear->out_features}, true);
  } else if (const auto* conv = std::get_if<Conv>(&operation)) {
    Sizes shape{conv->out_channels, conv->in_channels / conv->groups};
    for (const std::int64_t size : conv->kernel_size) shape.push_back(size);
    visit("weight", shape, true);
    if (conv->bias) visit("bias", {conv->out_channels}, true);
  } else if (const auto* batch_norm = std::get_if<BatchNorm>(&operation)) {
    const Sizes shape{batch_norm->num_features};
    if (batch_norm->affine) visit("weight", shape, true);
    if (batch_norm->affine) visit("bias", shape, true);
    visit("running_mean", shape, false);
    visit("running_var", shape, false);
    visit("num_batches_tracked", {}, false);
  } else if (const auto* layer_norm = std::get_if<LayerNorm>(&operation)) {
    if (layer_norm->elementwise_affine) visit("weight", layer_norm->normalized_shape, true);
    if (layer_norm->elementwise_affine) visit("bias", layer_norm->normalized_shape, true);
  } else if (const auto* embedding = std::get_if<Embedding>(&operation)) {
    visit("weight", {embedding->num_embeddings, embedding->embedding_dim}, true);
  }
}

bool only_rearranges(const Layer& layer) {
  return std::holds_alternative<Flatten>(layer.operation) ||
         std::holds_alternative<Reshape>(layer.operation);
}

void append_layers(const Field& list, std::int64_t outputs, Sizes& shape, Model& model) {
  for (const Field& item : list.elements()) {
    Written written(item, outputs);
    if (written.name() == "repeat") {
      written.allow({"times", "layers"});
      const Field block = written.at("layers");
      for (std::int64_t left = written.at("times").integer(0, kMaxLayers); left > 0; --left) {
        const std::size_t before = model.layers.size();
        append_layers(block, outputs, shape, model);
        if (model.layers.size() == before) break;  // Or nested empty repeats would never end.
      }
      continue;
    }
    Layer layer{.input = shape, .pointer = item.pointer()};
    layer.operation = parser_for(written)(written, shape);
    layer.output = shape;
    const auto require_fit = [&](std::string_view what, const Sizes& sizes, bool /*trainable*/) {
      if (volume(sizes) <= static_cast<double>(kMaxElements)) return;
      item.fail(fmt::format("{}'s {} would be {}, which is over 2^31 values; make it smaller.",
                            written.name(), what, describe(sizes)));
    };
    require_fit("output", shape, false);
    for_each_tensor(layer.operation, require_fit);
    if (std::holds_alternative<Embedding>(layer.operation) &&
        !std::ranges::all_of(model.layers, only_rearranges)) {
      item.fail("embedding reads whole numbers from the data, so it must be the first layer.");
    }
    if (model.layers.size() == kMaxLayers) {
      item.fail(fmt::format("the model has over {} layers; use fewer.", kMaxLayers));
    }
    model.layers.push_back(std::move(layer));
  }
}

}  // namespace

const Layer* Model::embedding() const {
  const auto first = std::ranges::find_if_not(layers, only_rearranges);
  return first != layers.end() && std::holds_alternative<Embedding>(first->operation) ? &*first
                                                                                      : nullptr;
}

Model parse_model(const Field& model, const Sizes& input, std::int64_t outputs) {
  Model parsed;
  Sizes shape = input.empty() ? Sizes{1} : input;
  append_layers(model, outputs, shape, parsed);
  if (std::ranges::none_of(state_entries(parsed), &StateEntry::trainable)) {
    model.fail("the model has nothing to train; add a layer such as {linear: 10}.");
  }
  return parsed;
}

bool has_embedding(const Field& model) {
  return std::ranges::any_of(model.elements(), [](const Field& item) {
    Written written(item);
    if (written.name() != "repeat") return written.name() == "embedding";
    written.allow({"times", "layers"});
    return written.at("times").integer(0, kMaxLayers) > 0 && has_embedding(written.at("layers"));
  });
}

std::vector<StateEntry> state_entries(const Model& model) {
  std::vector<StateEntry> entries;
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    for_each_tensor(model.layers[i].operation,
                    [&](std::string_view name, const Sizes& shape, bool trainable) {
                      entries.push_back({fmt::format("{}.{}", i, name), shape, trainable});
                    });
  }
  return entries;
}

std::int64_t parameter_count(const Model& model) {
  std::int64_t count = 0;
  for (const StateEntry& entry : state_entries(model)) {
    if (entry.trainable) count += element_count(entry.shape);
  }
  return count;
}

std::int64_t element_count(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::string describe(const Sizes& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace rung::plan
