#include "cli/export/python_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "trainer/data/preprocessing.h"
#include "trainer/model/plan.h"

namespace rung::cli {
namespace {

std::string python_path(const Path& path) {
  const std::string& text = path.native();
  const bool readable = printable(text) == text;
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    if (byte < 0x20 || byte == 0x7F) {
      literal += fmt::format("\\x{:02x}", byte);
    } else if (byte >= 0x80 && !readable) {
      literal += fmt::format("\\udc{:02x}", byte);  // How Python spells a raw byte in a path.
    } else {
      if (byte == '"' || byte == '\\') literal += '\\';
      literal += static_cast<char>(byte);
    }
  }
  return literal + '"';
}

std::string python_tuple(const plan::Sizes& sizes) {
  return fmt::format("({}{})", fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
}

// One number if it is the same along every dimension.
std::string python_window(const plan::Sizes& sizes) {
  const bool uniform = std::ranges::adjacent_find(sizes, std::not_equal_to()) == sizes.end();
  return uniform ? std::to_string(sizes.front()) : python_tuple(sizes);
}

// A keyword argument, left out where it has PyTorch's default.
std::string keyword(std::string_view name, const std::string& value, std::string_view otherwise) {
  return value == otherwise ? "" : fmt::format(", {}={}", name, value);
}
std::string unless_true(std::string_view name, bool value) {
  return keyword(name, value ? "True" : "False", "True");
}
std::string eps_keyword(double eps) { return keyword("eps", fmt::to_string(eps), "1e-05"); }

// The expression that builds a layer.
struct ModuleSource {
  const plan::Layer& layer;

  std::string operator()(const plan::Linear& linear) const {
    return fmt::format("nn.Linear({}, {}{})", linear.in_features, linear.out_features,
                       unless_true("bias", linear.bias));
  }

  std::string operator()(const plan::Conv& conv) const {
    return fmt::format("nn.Conv{}d({}, {}, {}{}{}{}{}{})", conv.kernel_size.size(),
                       conv.in_channels, conv.out_channels, python_window(conv.kernel_size),
                       keyword("stride", python_window(conv.stride), "1"),
                       keyword("padding", python_window(conv.padding), "0"),
                       keyword("dilation", python_window(conv.dilation), "1"),
                       keyword("groups", std::to_string(conv.groups), "1"),
                       unless_true("bias", conv.bias));
  }

  std::string operator()(const plan::BatchNorm& norm) const {
    return fmt::format("nn.BatchNorm{}d({}{}{}{})", layer.input.size() == 3 ? 2 : 1,
                       norm.num_features, eps_keyword(norm.eps),
                       keyword("momentum", fmt::to_string(norm.momentum), "0.1"),
                       unless_true("affine", norm.affine));
  }

  std::string operator()(const plan::LayerNorm& norm) const {
    return fmt::format("nn.LayerNorm({}{}{})", python_tuple(norm.normalized_shape),
                       eps_keyword(norm.eps),
                       unless_true("elementwise_affine", norm.elementwise_affine));
  }

  std::string operator()(const plan::Embedding& embedding) const {
    return fmt::format(
        "nn.Embedding({}, {}{})", embedding.num_embeddings, embedding.embedding_dim,
        keyword("padding_idx", std::to_string(embedding.padding_idx.value_or(-1)), "-1"));
  }

  std::string operator()(const plan::Pool& pool) const {
    const std::string kernel = python_window(pool.kernel_size);
    return fmt::format("nn.{}Pool{}d({}{}{})", pool.kind == plan::Pool::Kind::kMax ? "Max" : "Avg",
                       pool.kernel_size.size(), kernel,
                       keyword("stride", python_window(pool.stride), kernel),
                       keyword("padding", python_window(pool.padding), "0"));
  }

  std::string operator()(const plan::Flatten& /*flatten*/) const { return "nn.Flatten()"; }

  // Always one module, so that the layers after it keep their keys.
  std::string operator()(const plan::Reshape& /*reshape*/) const {
    const std::string unflatten = fmt::format("nn.Unflatten(1, {})", python_tuple(layer.output));
    return layer.input.size() == 1 ? unflatten
                                   : fmt::format("nn.Sequential(nn.Flatten(), {})", unflatten);
  }

  std::string operator()(const plan::Dropout& dropout) const {
    return fmt::format("nn.Dropout({})", dropout.p);
  }

  std::string operator()(const plan::Activation& activation) const {
    using enum plan::Activation::Kind;
    switch (activation.kind) {
      case kRelu:
        return "nn.ReLU()";
      case kLeakyRelu:
        return fmt::format("nn.LeakyReLU({})", activation.parameter);
      case kElu:
        return fmt::format("nn.ELU({})", activation.parameter);
      case kGelu:
        return "nn.GELU()";
      case kSilu:
        return "nn.SiLU()";
      case kMish:
        return "nn.Mish()";
      case kSoftplus:
        return "nn.Softplus()";
      case kTanh:
        return "nn.Tanh()";
      case kSigmoid:
        break;
    }
    return "nn.Sigmoid()";
  }
};

std::string load_expression(const Path& weights) {
  return fmt::format("torch.load({}, weights_only=True)", python_path(weights));
}

std::string prepare_function(const Preprocessing& data) {
  const std::string rows =
      !data.columns.empty()
          ? "rows of numbers in the order of preprocessing[\"columns\"]"
          : fmt::format("samples of shape {}{}", python_tuple(data.input_shape),
                        data.byte_divisor != 1 ? ", with values from 0 to 255" : "");
  const char* type = data.integer_inputs ? "int64" : data.mean.empty() ? "float32" : "float64";
  std::string result = "x";
  if (data.byte_divisor != 1) result = fmt::format("x / {}", data.byte_divisor);
  if (!data.mean.empty()) result = "((x - mean) / std).float()";
  return fmt::format(R"(def prepare(rows):
    """The model's input for {}."""
    x = torch.as_tensor(rows, dtype=torch.{}).reshape(-1, {})
    return {}
)",
                     rows, type, fmt::join(data.input_shape, ", "), result);
}

std::string predict_function(const Preprocessing& data) {
  std::string_view meaning = "values";
  std::string result = "outputs";
  if (data.task == Task::kClasses) {
    meaning = "class";
    result = "outputs.argmax(1).tolist()";
  } else if (data.task == Task::kBinary) {
    meaning = data.class_names.empty() ? "probabilities" : "class";
    result = data.class_names.empty() ? "outputs.sigmoid()" : "(outputs[:, 0] > 0).tolist()";
  }
  if (!data.class_names.empty()) {
    result = fmt::format("[preprocessing[\"class_names\"][i] for i in {}]", result);
  }
  return fmt::format(R"(@torch.no_grad()
def predict(rows):
    """The {} of each row."""
    outputs = model(prepare(rows))
    return {}
)",
                     meaning, result);
}

}  // namespace

std::string prediction_program(const Json& model, const ProgramFiles& files) {
  const Preprocessing data = Preprocessing::load(files.preprocessing);
  const bool from_csv = !data.columns.empty() || !data.class_names.empty();

  std::string program = from_csv ? "import json\n\n" : "";
  program += "import torch\nfrom torch import nn\n\nmodel = nn.Sequential(\n";
  for (const plan::Layer& layer : plan::parse_model(Field(model), data.input_shape).layers) {
    program += fmt::format("    {},\n", std::visit(ModuleSource{layer}, layer.operation));
  }
  program +=
      fmt::format(")\nmodel.load_state_dict({})\nmodel.eval()\n", load_expression(files.weights));
  if (from_csv) {
    program += fmt::format(
        "\nwith open({}, encoding=\"utf-8\") as file:\n"
        "    preprocessing = json.load(file)\n",
        python_path(files.preprocessing));
  }
  if (!data.mean.empty()) {
    program +=
        "mean = torch.tensor(preprocessing[\"mean\"], dtype=torch.float64)\n"
        "std = torch.tensor(preprocessing[\"std\"], dtype=torch.float64)\n";
  }
  return program + fmt::format(R"(

{}

{}

if __name__ == "__main__":
    print(predict(torch.zeros(1, {})))
)",
                               prepare_function(data), predict_function(data),
                               fmt::join(data.input_shape, ", "));
}

std::string state_dict_program(const Path& weights) {
  return fmt::format(R"(import torch

state_dict = {}
# Build your model as your script does, then: model.load_state_dict(state_dict)
)",
                     load_expression(weights));
}

}  // namespace rung::cli
