#include "data/datasets/array_dataset.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/datasets/array_file.h"

namespace rung {
namespace {

// The values that an array may hold.
struct ValueRule {
  double low;
  double high;
  bool whole;
  const char* description;
};

constexpr double kLargestFloat = std::numeric_limits<float>::max();
constexpr ValueRule kFiniteValues{-kLargestFloat, kLargestFloat, false, "values must be finite"};
constexpr ValueRule kIndexValues{0, 0x1p40, true, "an embedding takes whole numbers from 0"};
constexpr ValueRule kClassValues{0, 1 << 24, true, "classes must be whole numbers from 0"};
constexpr ValueRule kBinaryValues{0, 1, false, "the loss bce takes targets from 0 to 1"};

// Returns the largest value.
double check_values(const Array& array, const ValueRule& rule, const DataFile& file) {
  const std::int64_t block_rows = std::max<std::int64_t>(1, 4096 / array.row_size());
  std::vector<double> block;
  double largest = rule.low;
  for (std::int64_t first = 0; first < array.rows(); first += block_rows) {
    const std::int64_t count = std::min(block_rows, array.rows() - first);
    block.resize(count * array.row_size());
    array.read(first, count, block.data());
    for (std::int64_t i = 0; i < std::ssize(block); ++i) {
      const double value = block[i];
      if (!(value >= rule.low && value <= rule.high) ||
          (rule.whole && value != std::floor(value))) {
        file.field.fail(fmt::format("{} holds {} at index {}, but {}.", file.path.string(), value,
                                    first + i / array.row_size(), rule.description));
      }
      largest = std::max(largest, value);
    }
  }
  return largest;
}

// A row that is one number counts as a list of one.
std::vector<std::int64_t> sample_shape(const Array& array) {
  return array.row_shape().empty() ? std::vector<std::int64_t>{1} : array.row_shape();
}

struct ArrayPair {
  Array inputs;
  Array targets;
  bool idx_bytes = false;
  std::int64_t largest_input = 0;
  std::int64_t classes = 0;
};

ArrayPair load_pair(const DataSource& source, const DatasetOptions& options) {
  const DataFile& x = source.inputs;
  const DataFile& y = *source.targets;
  ArrayPair pair;
  pair.inputs = x.blame([&] {
    ArrayFile file(x.path);
    pair.idx_bytes = file.is_idx() && file.layout().type == ElementType::kUint8;
    return file.load();
  });
  pair.targets = y.blame([&] { return ArrayFile(y.path).load(); });
  if (pair.inputs.rows() != pair.targets.rows()) {
    y.field.fail(fmt::format("{} has {} rows, but {} has {}; give one target for each input.",
                             y.path.string(), pair.targets.rows(), x.path.string(),
                             pair.inputs.rows()));
  }

  if (options.integer_inputs) {
    pair.largest_input = std::llround(check_values(pair.inputs, kIndexValues, x));
  } else if (pair.inputs.type() >= ElementType::kFloat16) {
    // Reading all of a huge file would undo the point of mapping it.
    constexpr std::int64_t kMostChecked = 1 << 24;
    const std::int64_t rows = std::min(pair.inputs.rows(), kMostChecked / pair.inputs.row_size());
    check_values(pair.inputs.slice(0, rows), kFiniteValues, x);
  }

  if (options.task != Task::kClasses) {
    check_values(pair.targets, options.task == Task::kBinary ? kBinaryValues : kFiniteValues, y);
  } else if (pair.targets.row_size() == 1) {
    pair.classes = std::llround(check_values(pair.targets, kClassValues, y)) + 1;
  } else {
    y.field.fail(
        fmt::format("{} has rows of shape {}, but cross_entropy takes one class number "
                    "for each; if it is one-hot, save y.argmax(1).",
                    y.path.string(), format_sizes(pair.targets.row_shape())));
  }
  return pair;
}

void require_shape(const Array& array, const std::vector<std::int64_t>& shape, const DataFile& file,
                   std::string_view whose) {
  if (sample_shape(array) == shape) return;
  file.field.fail(fmt::format("{} has rows of shape {}, but {} {}; make them the same.",
                              file.path.string(), format_sizes(sample_shape(array)), whose,
                              format_sizes(shape)));
}

}  // namespace

LoadedData load_arrays(const DataSettings& settings, const DatasetOptions& options) {
  const ArrayPair train = load_pair(settings.train, options);
  LoadedData data{.train = {train.inputs, train.targets}, .largest_input = train.largest_input};
  Preprocessing& fitted = data.preprocessing;
  fitted = {.task = options.task,
            .input_shape = sample_shape(train.inputs),
            .integer_inputs = options.integer_inputs,
            .byte_divisor = train.idx_bytes && !options.integer_inputs ? 255.0 : 1.0,
            .classes = train.classes};
  if (options.task != Task::kClasses) fitted.target_shape = sample_shape(train.targets);

  std::vector<Samples*> sets = {&data.train};
  const auto load_other = [&](const DataSource& source, std::optional<Samples>& samples) {
    const ArrayPair held = load_pair(source, options);
    constexpr std::string_view kWhose = "the training rows have";
    require_shape(held.inputs, fitted.input_shape, source.inputs, kWhose);
    require_shape(held.targets, sample_shape(train.targets), *source.targets, kWhose);
    fitted.classes = std::max(fitted.classes, held.classes);
    data.largest_input = std::max(data.largest_input, held.largest_input);
    sets.push_back(&samples.emplace(held.inputs, held.targets));
  };
  if (settings.validation.files) load_other(*settings.validation.files, data.validation);
  if (settings.test.files) load_other(*settings.test.files, data.test);

  if (const auto& reused = options.reuse) {
    const auto changes_a_value = [](const Feature& feature) {
      return feature.kind != Feature::Kind::kValue || feature.offset != 0 || feature.scale != 1;
    };
    if (std::ranges::any_of(features_of(*reused), changes_a_value)) {
      settings.train.inputs.field.fail(
          "the initial weights were trained on standardised CSV columns; give the data as CSV.");
    }
    fitted.byte_divisor = std::max(fitted.byte_divisor, reused->byte_divisor);
    if (reused->task == options.task && reused->classes >= fitted.classes) {
      fitted.classes = reused->classes;
      fitted.class_names = reused->class_names;
    }
  }
  for (Samples* set : sets) {
    if (set->inputs.type() != ElementType::kUint8) continue;
    set->inputs.set_divisor(static_cast<float>(fitted.byte_divisor));
  }
  data.split = Split::make(settings, train.targets, options.task, options.sweep_seed);
  return data;
}

}  // namespace rung
