#include "trainer/data/preprocessing.h"

#include <algorithm>
#include <limits>

#include "base/field.h"
#include "trainer/data/array.h"

namespace rung {
namespace {

constexpr int kPreprocessingVersion = 1;

const std::vector<std::string_view>& task_names() {
  static const std::vector<std::string_view> names = {"classes", "binary", "regression"};
  return names;
}

template <typename Read>
auto list_at(const Field& parent, std::string_view key, Read read) {
  std::vector<decltype(read(parent))> values;
  for (const Field& element : parent.at(key).elements()) values.push_back(read(element));
  return values;
}

}  // namespace

template <typename Value>
void Preprocessing::standardize(std::span<const Value> raw, float* out) const {
  if (mean.empty()) {
    std::ranges::copy(raw, out);
    return;
  }
  for (std::size_t row = 0; row < raw.size(); row += mean.size()) {
    for (std::size_t i = 0; i < mean.size(); ++i) {
      out[row + i] = static_cast<float>((raw[row + i] - mean[i]) / deviation[i]);
    }
  }
}

template void Preprocessing::standardize(std::span<const float>, float*) const;
template void Preprocessing::standardize(std::span<const double>, float*) const;

std::string Preprocessing::class_name(std::int64_t index) const {
  return index < std::ssize(class_names) ? class_names[index] : std::to_string(index);
}

Json Preprocessing::to_json() const {
  Json json;
  json["version"] = kPreprocessingVersion;
  json["task"] = task_names()[static_cast<std::size_t>(task)];
  json["input_shape"] = input_shape;
  json["integer_inputs"] = integer_inputs;
  json["byte_divisor"] = byte_divisor;
  json["columns"] = columns;
  json["mean"] = mean;
  json["std"] = deviation;
  json["target_shape"] = target_shape;
  json["target_columns"] = target_columns;
  json["classes"] = classes;
  json["class_names"] = class_names;
  return json;
}

Preprocessing Preprocessing::from_json(const Json& json) {
  const Field root(json);
  root.at("version").integer(1, kPreprocessingVersion);
  const auto size = [](const Field& field) { return field.integer(1, 1 << 30); };
  const auto text = [](const Field& field) { return field.text(); };
  const auto number = [](const Field& field) { return field.number(); };
  const auto positive = [](const Field& field) {
    return field.number(std::numeric_limits<double>::min());
  };
  const auto task = std::ranges::find(task_names(), root.at("task").one_of(task_names()));
  Preprocessing result{.task = static_cast<Task>(task - task_names().begin()),
                       .input_shape = list_at(root, "input_shape", size),
                       .integer_inputs = root.at("integer_inputs").boolean(),
                       .byte_divisor = positive(root.at("byte_divisor")),
                       .columns = list_at(root, "columns", text),
                       .mean = list_at(root, "mean", number),
                       .deviation = list_at(root, "std", positive),
                       .target_shape = list_at(root, "target_shape", size),
                       .target_columns = list_at(root, "target_columns", text),
                       .classes = root.at("classes").integer(0),
                       .class_names = list_at(root, "class_names", text)};
  const auto fits = [](const auto& list, const std::vector<std::int64_t>& shape) {
    return list.empty() || std::ssize(list) == values_in(shape);
  };
  if (!fits(result.columns, result.input_shape) || !fits(result.mean, result.input_shape) ||
      !fits(result.target_columns, result.target_shape) ||
      result.mean.size() != result.deviation.size()) {
    root.fail("its columns, statistics and shapes differ in length.");
  }
  return result;
}

Preprocessing Preprocessing::load(const Path& path) {
  try {
    return from_json(parse_json(read_file(path), path.string()));
  } catch (const FieldError& error) {
    throw InputError("{} is not as rung wrote it: {}", path.string(), error.what());
  }
}

}  // namespace rung
