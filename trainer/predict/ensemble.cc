#include "rung/ensemble.h"

#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include <cmath>
#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "data/datasets/encoder.h"
#include "trainer/predict/combine.h"
#include "trainer/predict/manifest.h"
#include "trainer/predict/member.h"
#include "trainer/predict/stack.h"

namespace rung {
namespace {

c10::Device prediction_device(const std::string& name) {
  if (name == "cpu") return at::kCPU;
  const int gpus = at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0;
  if (name == "auto") return gpus > 0 ? at::kCUDA : at::kCPU;
  for (int index = 0; index < gpus; ++index) {
    if (name == "cuda" || name == fmt::format("cuda:{}", index)) return {name};
  }
  if (!name.starts_with("cuda")) {
    throw InputError("unknown device '{}'; use auto, cpu, cuda or cuda:N.", printable(name));
  }
  throw InputError("there is no device '{}': this LibTorch sees {}; use auto or cpu.",
                   printable(name), counted(gpus, "GPU"));
}

}  // namespace

class Ensemble::Members {
 public:
  Members(const EnsembleManifest& manifest, c10::Device device)
      : preprocessing(manifest.preprocessing),
        input_size(plan::element_count(preprocessing.raw_shape())),
        encoder_(preprocessing),
        device_(device) {
    struct Alike {
      std::vector<TrainedModel> models;
      std::vector<std::int64_t> places;
    };
    std::map<std::string, Alike> groups;
    for (const EnsembleManifest::Member& member : manifest.members) {
      TrainedModel model = TrainedModel::load(member, preprocessing);
      Alike& group = groups[model.architecture()];
      group.places.push_back(std::ssize(trials));
      admit(member.trial, model);
      group.models.push_back(std::move(model));
    }
    const c10::InferenceMode inference;
    for (auto& [architecture, group] : groups) {
      stacks_.emplace_back(group.models, std::move(group.places), preprocessing.task, device);
    }
  }

  template <typename Value>
  void predict(std::span<const Value> values, Prediction& prediction) const {
    if (std::ssize(values) % input_size != 0) {
      throw InputError("the ensemble takes rows of {}, but was given {}.",
                       counted(input_size, "value"), values.size());
    }
    prediction.rows = std::ssize(values) / input_size;
    prediction.members.resize(trials.size() * prediction.rows * output_size);
    if (vocabulary_) {
      run(indices_of(values), prediction);
    } else if constexpr (std::is_same_v<Value, std::uint8_t>) {
      std::vector<float> inputs(values.begin(), values.end());
      for (float& input : inputs) input /= static_cast<float>(preprocessing.byte_divisor);
      run(encoded<float>(inputs), prediction);
    } else {
      run(encoded(values), prediction);
    }
    encoder_.unscale_outputs(prediction.members);
    combine_members(preprocessing.task, output_size, prediction);
  }

  Preprocessing preprocessing;
  std::vector<std::int64_t> trials;
  std::int64_t input_size;
  std::int64_t output_size = 0;

 private:
  void admit(std::int64_t trial, const TrainedModel& model) {
    const std::int64_t outputs = plan::element_count(model.layers.back().output);
    if (!trials.empty() && outputs != output_size) {
      throw InputError("trial {} has {} but trial {} has {}, so they cannot be averaged.", trial,
                       counted(outputs, "output"), trials.front(), output_size);
    }
    output_size = outputs;
    std::optional<std::int64_t> vocabulary;
    for (const TrainedLayer& layer : model.layers) {
      const auto* embedding = std::get_if<plan::Embedding>(&layer.operation);
      if (embedding != nullptr) vocabulary = embedding->num_embeddings;
    }
    if (!trials.empty() && vocabulary.has_value() != vocabulary_.has_value()) {
      throw InputError(
          "only one of trials {} and {} has an embedding, so they take different inputs.", trial,
          trials.front());
    }
    if (trials.empty() || vocabulary < vocabulary_) vocabulary_ = vocabulary;
    trials.push_back(trial);
  }

  template <typename Value>
  std::vector<float> encoded(std::span<const Value> values) const {
    std::vector<float> inputs(values.size() / input_size *
                              plan::element_count(preprocessing.input_shape));
    encoder_.encode(values, inputs.data());
    return inputs;
  }

  // In a stack, an index beyond one member's table would silently read the next member's.
  template <typename Value>
  std::vector<std::int64_t> indices_of(std::span<const Value> values) const {
    std::vector<std::int64_t> indices;
    indices.reserve(values.size());
    for (const double value : values) {
      if (!(value >= 0 && value < static_cast<double>(*vocabulary_)) ||
          value != std::floor(value)) {
        throw InputError("the input holds {}, but the embedding takes whole numbers from 0 to {}.",
                         value, *vocabulary_ - 1);
      }
      indices.push_back(static_cast<std::int64_t>(value));
    }
    return indices;
  }

  template <typename Input>
  void run(std::vector<Input> inputs, Prediction& prediction) const {
    if (inputs.empty()) return;
    const c10::InferenceMode inference;
    at::DimVector sizes{1, prediction.rows};
    sizes.append(preprocessing.input_shape.begin(), preprocessing.input_shape.end());
    const at::Tensor batch =
        at::from_blob(inputs.data(), sizes, c10::CppTypeToScalarType<Input>::value).to(device_);
    for (const Stack& stack : stacks_) stack.run(batch, prediction.members.data());
  }

  Encoder encoder_;
  c10::Device device_;
  std::vector<Stack> stacks_;
  std::optional<std::int64_t> vocabulary_;  // The fewest entries of any member's embedding.
};

Ensemble::Ensemble(const std::filesystem::path& folder, const std::string& device)
    : Ensemble(EnsembleManifest::load(folder), device) {}

Ensemble::Ensemble(const EnsembleManifest& manifest, const std::string& device)
    : members_(std::make_shared<const Members>(manifest, prediction_device(device))) {}

const std::vector<std::int64_t>& Ensemble::trials() const { return members_->trials; }

std::int64_t Ensemble::input_size() const { return members_->input_size; }

std::int64_t Ensemble::output_size() const { return members_->output_size; }

const std::vector<std::string>& Ensemble::columns() const {
  return members_->preprocessing.columns;
}

std::string Ensemble::class_name(std::int64_t index) const {
  return members_->preprocessing.class_name(index);
}

void Ensemble::predict(std::span<const float> rows, Prediction& prediction) const {
  members_->predict(rows, prediction);
}

void Ensemble::predict(std::span<const double> rows, Prediction& prediction) const {
  members_->predict(rows, prediction);
}

void Ensemble::predict(std::span<const std::uint8_t> rows, Prediction& prediction) const {
  members_->predict(rows, prediction);
}

}  // namespace rung
