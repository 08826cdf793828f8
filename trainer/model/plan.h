#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/field.h"

// The `model` section as a flat list of layers with every size filled in. Needs no LibTorch.
namespace rung::plan {

// The shape of one sample: the batch dimension is left out.
using Sizes = std::vector<std::int64_t>;

// Members bear PyTorch's option names. A Sizes option has one entry per spatial dimension.
struct Linear {
  std::int64_t in_features;
  std::int64_t out_features;
  bool bias;
};
struct Conv {  // Conv1d or Conv2d, by the length of kernel_size.
  std::int64_t in_channels;
  std::int64_t out_channels;
  Sizes kernel_size;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  std::int64_t groups;
  bool bias;
};
struct BatchNorm {  // BatchNorm2d if the input has three dimensions, and otherwise BatchNorm1d.
  std::int64_t num_features;
  double eps;
  double momentum;
  bool affine;
};
struct LayerNorm {
  Sizes normalized_shape;
  double eps;
  bool elementwise_affine;
};
struct Embedding {  // Its input is whole numbers.
  std::int64_t num_embeddings;
  std::int64_t embedding_dim;
  std::optional<std::int64_t> padding_idx;
};
struct Pool {  // MaxPool or AvgPool, 1d or 2d by the length of kernel_size.
  enum class Kind { kMax, kAverage };
  Kind kind;
  Sizes kernel_size;
  Sizes stride;
  Sizes padding;
};
struct Flatten {};
struct Reshape {};  // To the layer's `output`.
struct Dropout {
  double p;
};
struct Activation {
  enum class Kind { kRelu, kLeakyRelu, kElu, kGelu, kSilu, kMish, kSoftplus, kTanh, kSigmoid };
  Kind kind;
  double parameter;  // LeakyReLU's negative_slope or ELU's alpha.
};

using Operation = std::variant<Linear, Conv, BatchNorm, LayerNorm, Embedding, Pool, Flatten,
                               Reshape, Dropout, Activation>;

// One entry of the nn.Sequential: the layer at index i has the keys "i.weight" and so on.
struct Layer {
  Operation operation;
  Sizes input;
  Sizes output;
  std::string pointer;  // Where it was written, for errors.
};

struct Model {
  std::vector<Layer> layers;  // Never empty.

  const Sizes& input() const { return layers.front().input; }
  const Sizes& output() const { return layers.back().output; }
  // The embedding that reads the input, which must then be int64, if there is one.
  const Layer* embedding() const;
};

// One entry of the model's state dict.
struct StateEntry {
  std::string key;
  Sizes shape;
  bool trainable;
};

// Expands repeats and infers sizes, allocating no weights. Throws FieldError at the layer at fault,
// also for over 1,000 layers or over 2^31 values in one tensor. `{linear: auto}` has `outputs`
// outputs.
Model parse_model(const Field& model, const Sizes& input, std::int64_t outputs = 1);

// Whether the section names an embedding, which decides how the data is read. Throws FieldError.
bool has_embedding(const Field& model);

// In the order of nn.Sequential's state_dict().
std::vector<StateEntry> state_entries(const Model& model);

// The number of values that training changes.
std::int64_t parameter_count(const Model& model);

std::int64_t element_count(const Sizes& shape);
// "[1, 28, 28]".
std::string describe(const Sizes& shape);

}  // namespace rung::plan
