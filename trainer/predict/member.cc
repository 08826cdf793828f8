#include "trainer/predict/member.h"

#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "weights/state_dict.h"

namespace rung {
namespace {

std::vector<float> floats_of(const weights::StateDict& state, const plan::StateEntry& entry,
                             const Path& file) {
  const weights::Tensor* tensor = weights::find_tensor(state, entry.key);
  if (tensor == nullptr || tensor->shape() != entry.shape ||
      tensor->dtype() != weights::Dtype::kFloat32) {
    throw InputError("{} does not fit its model, which needs a float32 '{}' of shape {}.",
                     file.string(), entry.key, plan::describe(entry.shape));
  }
  std::string scratch;
  const std::string_view bytes = tensor->contiguous_bytes(scratch);
  std::vector<float> values(tensor->element_count());
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

void reduce_to_scale_and_shift(const plan::BatchNorm& norm, TrainedLayer& layer) {
  std::vector<float> scale(norm.num_features, 1);
  std::vector<float> shift(norm.num_features, 0);
  if (norm.affine) {
    scale = layer.tensors.at("weight");
    shift = layer.tensors.at("bias");
  }
  const std::vector<float>& mean = layer.tensors.at("running_mean");
  const std::vector<float>& variance = layer.tensors.at("running_var");
  for (std::size_t i = 0; i < scale.size(); ++i) {
    scale[i] = static_cast<float>(scale[i] / std::sqrt(variance[i] + norm.eps));
    shift[i] -= mean[i] * scale[i];
  }
  layer.tensors = {{"weight", std::move(scale)}, {"bias", std::move(shift)}};
}

// The options that a layer's shapes and tensors do not already show.
std::string distinguishing_options(const plan::Operation& operation) {
  if (const auto* conv = std::get_if<plan::Conv>(&operation)) {
    return fmt::format("{}{}{}{}{}", conv->kernel_size, conv->stride, conv->padding, conv->dilation,
                       conv->groups);
  }
  if (const auto* pool = std::get_if<plan::Pool>(&operation)) {
    return fmt::format("{}{}{}{}", fmt::underlying(pool->kind), pool->kernel_size, pool->stride,
                       pool->padding);
  }
  if (const auto* norm = std::get_if<plan::LayerNorm>(&operation)) {
    return fmt::format("{}{}", norm->normalized_shape, norm->eps);
  }
  if (const auto* activation = std::get_if<plan::Activation>(&operation)) {
    return fmt::format("{} {}", fmt::underlying(activation->kind), activation->parameter);
  }
  return "";
}

}  // namespace

TrainedModel TrainedModel::load(const EnsembleManifest::Member& member, const Preprocessing& data) {
  const plan::Model planned =
      plan::parse_model(Field(member.model, "", "model"), data.input_shape, data.output_size());
  const weights::StateDict state =
      member.read([](const Path& file) { return weights::read_state_dict(file); });
  const std::vector<plan::StateEntry> entries = plan::state_entries(planned);

  TrainedModel model;
  for (const plan::Layer& layer : planned.layers) model.layers.push_back({layer});
  for (const plan::StateEntry& entry : entries) {
    const std::string name = entry.key.substr(entry.key.find('.') + 1);
    if (name == "num_batches_tracked") continue;
    model.layers[std::stoul(entry.key)].tensors[name] = floats_of(state, entry, member.weights);
  }
  if (state.size() != entries.size()) {
    throw InputError("{} does not fit its model: it holds {} tensors, and the model has {}.",
                     member.weights.string(), state.size(), entries.size());
  }

  for (TrainedLayer& layer : model.layers) {
    if (const auto* norm = std::get_if<plan::BatchNorm>(&layer.operation)) {
      reduce_to_scale_and_shift(*norm, layer);
    }
  }
  std::erase_if(model.layers, [](const TrainedLayer& layer) {
    return std::holds_alternative<plan::Dropout>(layer.operation);
  });
  return model;
}

std::string TrainedModel::architecture() const {
  std::string text;
  for (const TrainedLayer& layer : layers) {
    text += fmt::format("\n{} {} {}", layer.operation.index(), layer.output,
                        distinguishing_options(layer.operation));
    for (const auto& [name, values] : layer.tensors)
      text += fmt::format(" {}:{}", name, values.size());
  }
  return text;
}

}  // namespace rung
