#include "trainer/predict/input.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "tables/csv_number.h"
#include "trainer/data/array_file.h"
#include "trainer/data/csv_sample.h"

namespace rung {
namespace {

// Tells a first sample, which must not be lost as a header, from pandas's columns 0, 1, 2...
bool is_a_sample(const std::string& last_name, std::size_t columns) {
  return parse_csv_number(last_name, '.') && last_name != std::to_string(columns - 1);
}

class CsvInput : public PredictionInput {
 public:
  CsvInput(const Path& file, const Preprocessing& preprocessing)
      : preprocessing_(&preprocessing),
        table_(file, {.expected_column =
                          preprocessing.columns.empty() ? "" : preprocessing.columns.front()}),
        features_(find_features()),
        classes_(preprocessing.class_names) {
    const auto present = [&](const std::string& name) {
      return table_.find_column(name).has_value();
    };
    if (std::ranges::all_of(preprocessing.target_columns, present)) {
      targets_ = columns_named(table_, preprocessing.target_columns);
    }
  }

  InputBlock read(std::int64_t rows) override {
    const auto read_feature = preprocessing_->integer_inputs ? read_index : read_value;
    InputBlock block;
    for (; rows > 0 && table_.next(); --rows) {
      for (const std::size_t column : features_)
        block.values.push_back(read_feature(table_, column));
      for (const std::size_t column : targets_) block.targets.push_back(read_target(column));
    }
    return block;
  }

 private:
  // Models that were trained on arrays know no names, and take every column in order.
  std::vector<std::size_t> find_features() const {
    if (!preprocessing_->columns.empty()) return columns_named(table_, preprocessing_->columns);
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < table_.header().size(); ++column) {
      if (!table_.header()[column].empty()) columns.push_back(column);
    }
    if (std::ssize(columns) != values_in(preprocessing_->input_shape)) {
      throw InputError(
          "{} has {}, but the models were trained on arrays of shape {}; give one "
          "column for each value, or a .npy file.",
          table_.path().string(), counted(std::ssize(columns), "column"),
          format_sizes(preprocessing_->input_shape));
    }
    if (preprocessing_->byte_divisor != 1) {
      throw InputError(
          "{} is a CSV, but the models were trained on IDX bytes; give an IDX or .npy "
          "file, whose type shows whether to divide by 255.",
          table_.path().string());
    }
    if (is_a_sample(table_.header()[columns.back()], columns.size())) {
      throw InputError("{} starts with numbers; add a row of names above them.",
                       table_.path().string());
    }
    return columns;
  }

  // Rows without a usable target are what predictions are for, so they are no fault.
  double read_target(std::size_t column) const {
    if (preprocessing_->class_names.empty()) return table_.try_number(column).value_or(NAN);
    const auto index = classes_.find(table_, column);
    return index ? static_cast<double>(*index) : NAN;
  }

  const Preprocessing* preprocessing_;
  CsvReader table_;
  std::vector<std::size_t> features_;
  std::vector<std::size_t> targets_;
  ClassIndex classes_;
};

// Rows may lack dimensions of size 1, or be flat. Any other difference may be a transposition.
void require_rows_of(const ArrayFile& file, const Path& path, std::vector<std::int64_t> wanted) {
  const std::vector<std::int64_t>& shape = file.layout().shape;
  std::vector<std::int64_t> given(shape.begin() + 1, shape.end());
  const std::string message = fmt::format(
      "{} has shape {}, but the models need rows of shape {}; save one such row for each sample.",
      path.string(), format_sizes(shape), format_sizes(wanted));
  std::erase(given, 1);
  std::erase(wanted, 1);
  const bool flat = given.size() == 1 || wanted.size() == 1;
  if (given != wanted && !(flat && values_in(given) == values_in(wanted)))
    throw InputError(message);
}

std::vector<double> values_of(const Array& array) {
  std::vector<double> values(array.rows() * array.row_size());
  array.read(0, array.rows(), values.data());
  return values;
}

class ArrayInput : public PredictionInput {
 public:
  ArrayInput(const Path& file, const std::optional<Path>& targets,
             const Preprocessing& preprocessing)
      : preprocessing_(&preprocessing), path_(file), inputs_(file) {
    require_rows_of(inputs_, file, preprocessing.input_shape);
    if (!targets) return;
    require_rows_of(targets_.emplace(*targets), *targets, preprocessing.target_shape);
    if (targets_->layout().shape[0] != inputs_.layout().shape[0]) {
      throw InputError("{} has {} rows, but {} has {}; give one target for each input.",
                       targets->string(), targets_->layout().shape[0], file.string(),
                       inputs_.layout().shape[0]);
    }
  }

  InputBlock read(std::int64_t rows) override {
    std::optional<Array> inputs = inputs_.next_rows(rows);
    if (!inputs) return {};
    if (inputs->type() == ElementType::kUint8) {
      inputs->set_divisor(static_cast<float>(preprocessing_->byte_divisor));
    }
    InputBlock block{.values = values_of(*inputs)};
    const auto bad =
        std::ranges::find_if_not(block.values, [](double x) { return std::isfinite(x); });
    if (bad != block.values.end()) {
      throw InputError("{} holds {} at index {}, but values must be finite.", path_.string(), *bad,
                       rows_read_ + (bad - block.values.begin()) / inputs->row_size());
    }
    rows_read_ += inputs->rows();
    if (targets_) block.targets = class_numbers(values_of(*targets_->next_rows(rows)));
    return block;
  }

 private:
  // If the models were trained on a CSV, their classes go by its labels.
  std::vector<double> class_numbers(std::vector<double> targets) const {
    const std::vector<std::string>& names = preprocessing_->class_names;
    if (names.empty()) return targets;
    for (double& target : targets) {
      const auto found = std::ranges::find(names, fmt::format("{}", target));
      target = found == names.end() ? NAN : static_cast<double>(found - names.begin());
    }
    return targets;
  }

  const Preprocessing* preprocessing_;
  Path path_;
  ArrayFile inputs_;
  std::optional<ArrayFile> targets_;
  std::int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<PredictionInput> PredictionInput::open(const Path& file,
                                                       const std::optional<Path>& targets,
                                                       const Preprocessing& preprocessing) {
  const bool named_as_array = file.extension() == ".npy" || file.extension() == ".npz";
  if (named_as_array || ArrayFile::recognizes(file)) {
    return std::make_unique<ArrayInput>(file, targets, preprocessing);
  }
  auto input = std::make_unique<CsvInput>(file, preprocessing);
  if (targets)
    throw InputError("--targets goes with an array; a CSV holds its target as a column.");
  return input;
}

}  // namespace rung
