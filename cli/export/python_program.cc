#include "cli/export/python_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "cli/export/table_program.h"
#include "deploy/members.h"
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

std::string plain_table_preparation(const Preprocessing& data) {
  return fmt::format(R"(def prepare(rows):
    """The model's input for a DataFrame, dicts, or rows of numbers in the order of
    preprocessing["columns"]. NaN stands for a missing cell."""
    columns = preprocessing["columns"]
    if hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    if len(rows) > 0 and isinstance(rows[0], dict):
        words = {{"true": 1, "false": 0}} | dict.fromkeys(["", "na", "n/a", "null", "none"], "nan")
        rows = [[float(words.get(str(row[name]).lower(), row[name])) for name in columns] for row in rows]
    x = torch.as_tensor(rows, dtype=torch.float64).reshape(-1, len(columns))
    fill = preprocessing.get("fill", preprocessing["mean"])
    x = torch.where(x.isnan(), torch.tensor(fill, dtype=torch.float64), x)
    return {}.float()
)",
                     data.mean.empty() ? "x" : "((x - mean) / std)");
}

std::string prepare_function(const Preprocessing& data) {
  if (!data.is_plain()) return std::string(table_preparation());
  if (!data.fill.empty()) return plain_table_preparation(data);
  const std::string rows =
      !data.columns.empty()
          ? "rows of numbers in the order of preprocessing[\"columns\"]"
          : fmt::format("samples of shape {}{}", python_tuple(data.input_shape),
                        data.byte_divisor != 1 ? ", with values from 0 to 255" : "");
  const char* type = data.integer_inputs ? "int64" : "float32";
  std::string result = "x";
  if (data.byte_divisor != 1) result = fmt::format("x / {}", data.byte_divisor);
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
  if (!data.target_mean.empty()) {
    result = "outputs * target_std + target_mean";
  } else if (data.task == Task::kClasses) {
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

std::string prediction_program(const Json& model, const ProgramFiles& files) {
  const Preprocessing data = Preprocessing::load(files.folder / files.preprocessing);
  const bool reads_json =
      !data.columns.empty() || !data.class_names.empty() || !data.target_mean.empty();

  std::string program;
  if (reads_json)
    program = fmt::format("{}\n", data.is_plain() ? "import json\n" : table_imports());
  program += "import torch\nfrom torch import nn\n\nmodel = nn.Sequential(\n";
  const plan::Model planned = plan::parse_model(Field(model), data.input_shape, data.output_size());
  for (const plan::Layer& layer : planned.layers) {
    program += fmt::format("    {},\n", std::visit(ModuleSource{layer}, layer.operation));
  }
  program +=
      fmt::format(")\nmodel.load_state_dict({})\nmodel.eval()\n", load_expression(files.weights));
  if (reads_json) {
    program += fmt::format(
        "\nwith open({}, encoding=\"utf-8\") as file:\n"
        "    preprocessing = json.load(file)\n",
        python_path(files.preprocessing));
  }
  if (data.is_plain() && !data.mean.empty()) {
    program +=
        "mean = torch.tensor(preprocessing[\"mean\"], dtype=torch.float64)\n"
        "std = torch.tensor(preprocessing[\"std\"], dtype=torch.float64)\n";
  }
  if (!data.target_mean.empty()) {
    program += fmt::format(
        "target_mean = torch.tensor(preprocessing[\"target_mean\"]).view({0})\n"
        "target_std = torch.tensor(preprocessing[\"target_std\"]).view({0})\n",
        python_tuple(data.target_shape));
  }
  return program + fmt::format(R"(

{}

{}

if __name__ == "__main__":
    print(predict(torch.zeros(1, {})))
)",
                               prepare_function(data), predict_function(data),
                               fmt::join(data.raw_shape(), ", "));
}

std::string state_dict_program(const Path& weights) {
  return fmt::format(R"(import torch

state_dict = {}
# Build your model as your script does, then: model.load_state_dict(state_dict)
)",
                     load_expression(weights));
}

}  // namespace

std::string loading_program(const Catalog& catalog, const RankedTrial& result,
                            const ProgramFiles& files) {
  const auto model = model_of(catalog, result.config);
  return fmt::format("# Trial {} at {}.\n{}", result.trial, catalog.cadence().place(result.epoch),
                     model ? prediction_program(*model, files) : state_dict_program(files.weights));
}

}  // namespace rung::cli
