#include "cli/export/python_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/lists.h"
#include "base/text.h"
#include "data/datasets/csv_sample.h"
#include "data/datasets/encoder.h"
#include "deploy/members.h"
#include "trainer/model/plan.h"

namespace rung::cli {
namespace {

std::string python_string(std::string_view text) {
  const bool readable = is_utf8(text);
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

template <typename Texts>
std::string python_strings(const Texts& texts) {
  return '[' + joined(transformed(texts, python_string)) + ']';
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
  return fmt::format("torch.load({}, weights_only=True)", python_string(weights.native()));
}

// In terms of `raw`, `x` with missing cells filled, and `narrow`, which is x rounded to float32.
std::string feature_source(const Feature& feature) {
  const auto line = [&](std::string_view values) {
    const std::string scaled =
        fmt::format("({}[{}] - {}) / {}", values, feature.column, feature.offset, feature.scale);
    return std::isinf(feature.low)
               ? scaled
               : fmt::format("({}).clamp({}, {})", scaled, feature.low, feature.high);
  };
  switch (feature.kind) {
    case Feature::Kind::kValue:
      return line("x");
    case Feature::Kind::kRamp:
      return line("narrow");
    case Feature::Kind::kCategory:
      return fmt::format("x[{}] == {}", feature.column, feature.offset);
    case Feature::Kind::kWave:
      return fmt::format("(narrow[{}].fmod({}) * {} + {}).sin()", feature.column, feature.period,
                         feature.scale, feature.offset);
    case Feature::Kind::kFlag:
      break;
  }
  return std::isinf(feature.low) ? fmt::format("raw[{}].isnan()", feature.column)
                                 : fmt::format("(x[{0}] < {1}) | (x[{0}] > {2})", feature.column,
                                               feature.low, feature.high);
}

constexpr const char* kTableImports =
    "import math\nimport re\nfrom datetime import datetime, timedelta\n"
    "from decimal import Decimal\n\n";

// It reads only cells that can mean one thing. Other spellings are for `rung predict`.
constexpr const char* kTablePreparation = R"python(def label(text):
    """7, 7.0 and 007 are one label."""
    return Decimal(text) if re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", text) else text


COLUMNS = {columns}
CATEGORIES = {{{categories}}}
DATES = {dates}
FILL = [{fill}]
NO_LABEL = set(map(label, {no_label}))
NO_VALUE = {no_value}
INDICES = {{key: {{label(name): i for i, name in enumerate(names)}} for key, names in CATEGORIES.items()}}


def raw_value(column, cell):
    """A number, a date's days since 1970 or a category's index; NaN if it is missing or unknown."""
    text = "" if cell is None else str(cell).strip()
    if column in INDICES:
        return INDICES[column].get(label(text), math.nan)
    if label(text) in NO_LABEL or text in NO_VALUE:
        return math.nan
    try:
        if column not in DATES:
            return float({{"true": 1, "false": 0}}.get(text.lower(), text.strip({units})))
        since = datetime.fromisoformat(text).replace(tzinfo=None) - datetime(1970, 1, 1)
        return torch.tensor(since / timedelta(days=1), dtype=torch.float32).item()
    except ValueError:
        advice = "give numbers as in 1234.5 and dates as in 2024-12-31, or use `rung predict`"
        raise ValueError(f"column {{column!r}} holds {{text!r}}; {{advice}}") from None


def prepare(rows):
    """The model's input for rows of the table: a DataFrame, dicts, or lists in the order of
    COLUMNS. An array of numbers must hold raw values already."""
    if hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    if not hasattr(rows, "dtype") or rows.dtype == object:
        rows = [[row[name] for name in COLUMNS] if isinstance(row, dict) else row for row in rows]
        rows = [[raw_value(*pair) for pair in zip(COLUMNS, row, strict=True)] for row in rows]
    raw = torch.as_tensor(rows, dtype=torch.float64).reshape(-1, len(COLUMNS)).T
    x = torch.where(raw.isnan(), torch.tensor(FILL, dtype=torch.float64)[:, None], raw)
{narrow}    features = [
{features}    ]
    return torch.stack([feature.float() for feature in features], dim=1)
)python";

std::string table_preparation(const Preprocessing& data) {
  std::vector<std::string> categories;
  std::vector<std::string> dates;
  for (std::size_t i = 0; i < data.columns.size(); ++i) {
    const ColumnEncoding& encoding = data.encodings[i];
    if (encoding.kind == ColumnEncoding::Kind::kDate) dates.push_back(data.columns[i]);
    if (encoding.kind != ColumnEncoding::Kind::kCategory) continue;
    categories.push_back(python_string(data.columns[i]) + ": " +
                         python_strings(encoding.categories));
  }
  std::vector<std::string> no_label(kNoLabel.begin(), kNoLabel.end());
  no_label.insert(no_label.end(), data.missing_words.begin(), data.missing_words.end());
  std::string features;
  for (const Feature& feature : features_of(data))
    features += fmt::format("        {},\n", feature_source(feature));
  const bool needs_narrow = features.find("narrow") != std::string::npos;
  using fmt::arg;
  return fmt::format(fmt::runtime(kTablePreparation), arg("columns", python_strings(data.columns)),
                     arg("categories", joined(categories)), arg("dates", python_strings(dates)),
                     arg("fill", joined(data.fill)), arg("no_label", python_strings(no_label)),
                     arg("no_value", python_strings(kNoValue)),
                     arg("units", python_string(joined(kAmountSigns, ""))),
                     arg("narrow", needs_narrow ? "    narrow = x.float().double()\n" : ""),
                     arg("features", features));
}

std::string prepare_function(const Preprocessing& data) {
  if (data.is_encoded()) return table_preparation(data);
  const std::string rows =
      !data.columns.empty()
          ? "rows of numbers in the order of COLUMNS"
          : fmt::format("samples of shape {}{}", python_tuple(data.input_shape),
                        data.byte_divisor != 1 ? ", with values from 0 to 255" : "");
  const char* type = data.integer_inputs ? "int64" : "float32";
  std::string result = "x";
  if (data.byte_divisor != 1) result = fmt::format("x / {}", data.byte_divisor);
  const std::string columns =
      data.columns.empty() ? "" : fmt::format("COLUMNS = {}\n\n\n", python_strings(data.columns));
  return columns + fmt::format(R"(def prepare(rows):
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
    result = "outputs * TARGET_STD + TARGET_MEAN";
  } else if (data.task == Task::kClasses) {
    meaning = "class";
    result = "outputs.argmax(1).tolist()";
  } else if (data.task == Task::kBinary) {
    meaning = data.class_names.empty() ? "probabilities" : "class";
    result = data.class_names.empty() ? "outputs.sigmoid()" : "(outputs[:, 0] > 0).tolist()";
  }
  if (!data.class_names.empty()) {
    result = fmt::format("[CLASSES[i] for i in {}]", result);
  }
  return fmt::format(R"(@torch.no_grad()
def predict(rows):
    """The {} of each row."""
    outputs = model(prepare(rows))
    return {}
)",
                     meaning, result);
}

std::string prediction_program(const Json& model, const Preprocessing& data, const Path& weights) {
  std::string program = data.is_encoded() ? kTableImports : "";
  program += "import torch\nfrom torch import nn\n\nmodel = nn.Sequential(\n";
  const plan::Model planned = plan::parse_model(Field(model), data.input_shape, data.output_size());
  for (const plan::Layer& layer : planned.layers) {
    program += fmt::format("    {},\n", std::visit(ModuleSource{layer}, layer.operation));
  }
  program += fmt::format(")\nmodel.load_state_dict({})\nmodel.eval()\n", load_expression(weights));
  if (!data.class_names.empty())
    program += fmt::format("\nCLASSES = {}\n", python_strings(data.class_names));
  if (!data.target_mean.empty()) {
    program += fmt::format(
        "\nTARGET_MEAN = torch.tensor([{0}]).view({2})\n"
        "TARGET_STD = torch.tensor([{1}]).view({2})\n",
        fmt::join(data.target_mean, ", "), fmt::join(data.target_deviation, ", "),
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

std::string loading_program(const Catalog& catalog, const SweepFolder& folder,
                            const RankedTrial& result, const Path& weights) {
  const auto model = model_of(catalog, result.config);
  return fmt::format(
      "# Trial {} at {}.\n{}", result.trial, catalog.cadence().place(result.epoch),
      model ? prediction_program(*model, Preprocessing::load(folder.preprocessing()), weights)
            : state_dict_program(weights));
}

}  // namespace rung::cli
