#include "trainer/predict/input.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "data/datasets/array_file.h"
#include "data/datasets/csv_sample.h"
#include "data/datasets/feature_reader.h"
#include "data/tables/csv_number.h"

namespace rung {
namespace {

// Tells a first sample, which must not be lost as a header, from pandas's columns 0, 1, 2...
bool is_a_sample(const std::string& last_name, std::size_t columns) {
  return parse_csv_number(last_name, '.') && last_name != std::to_string(columns - 1);
}

bool is_chosen(const PredictionInput::Options& options, std::int64_t row) {
  return options.rows.empty() || std::ranges::binary_search(options.rows, row);
}

CsvReader open_rows(const PredictionInput::Options& options, const Preprocessing& preprocessing) {
  CsvOptions csv = options.csv;
  if (!preprocessing.columns.empty()) csv.expected_column = preprocessing.columns.front();
  return CsvReader(options.file, csv);
}

class CsvInput : public PredictionInput {
 public:
  CsvInput(const Options& options, const Preprocessing& preprocessing)
      : options_(&options),
        preprocessing_(&preprocessing),
        table_(open_rows(options, preprocessing)),
        features_(table_, find_features(), preprocessing,
                  FeatureReader::NewCategories::kAreMissing),
        ids_(columns_named(table_, options.id_columns)),
        classes_(preprocessing.class_names) {
    const auto present = [&](const std::string& name) {
      return table_.find_column(name).has_value();
    };
    if (std::ranges::all_of(preprocessing.target_columns, present)) {
      targets_ = columns_named(table_, preprocessing.target_columns);
    }
  }

  InputBlock read(std::int64_t rows) override {
    InputBlock block;
    while (rows > 0 && table_.next()) {
      if (!is_chosen(*options_, rows_read_++)) continue;
      features_.read(block.values);
      for (const std::size_t column : targets_) block.targets.push_back(read_target(column));
      for (const std::size_t column : ids_) block.ids.emplace_back(table_.cell(column));
      --rows;
    }
    return block;
  }

  std::vector<std::string> notes() const override { return features_.surprises(); }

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
    if (is_missing_label(table_, column, preprocessing_->missing_words)) return NAN;
    if (preprocessing_->class_names.empty()) return try_amount(table_, column).value_or(NAN);
    const auto index = classes_.find(table_, column);
    return index ? static_cast<double>(*index) : NAN;
  }

  const Options* options_;
  const Preprocessing* preprocessing_;
  CsvReader table_;
  FeatureReader features_;
  std::vector<std::size_t> ids_;
  std::vector<std::size_t> targets_;
  ClassIndex classes_;
  std::int64_t rows_read_ = 0;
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

std::vector<double> values_of(const Array& array, std::span<const std::int64_t> rows) {
  std::vector<double> values(rows.size() * array.row_size());
  array.gather(rows, values.data());
  return values;
}

class ArrayInput : public PredictionInput {
 public:
  ArrayInput(const Options& options, const Preprocessing& preprocessing)
      : options_(&options), preprocessing_(&preprocessing), inputs_(options.file) {
    const Path& file = options.file;
    const std::optional<Path>& targets = options.targets;
    require_rows_of(inputs_, file, preprocessing.raw_shape());
    if (!targets) return;
    require_rows_of(targets_.emplace(*targets), *targets, preprocessing.target_shape);
    if (targets_->layout().shape[0] != inputs_.layout().shape[0]) {
      throw InputError("{} has {} rows, but {} has {}; give one target for each input.",
                       targets->string(), targets_->layout().shape[0], file.string(),
                       inputs_.layout().shape[0]);
    }
  }

  InputBlock read(std::int64_t rows) override {
    InputBlock block;
    while (block.values.empty()) {
      std::optional<Array> inputs = inputs_.next_rows(rows);
      if (!inputs) break;
      if (inputs->type() == ElementType::kUint8) {
        inputs->set_divisor(static_cast<float>(preprocessing_->byte_divisor));
      }
      std::vector<std::int64_t> chosen;
      for (std::int64_t row = 0; row < inputs->rows(); ++row) {
        if (is_chosen(*options_, rows_read_ + row)) chosen.push_back(row);
      }
      block.values = values_of(*inputs, chosen);
      require_finite(block.values, inputs->row_size());
      rows_read_ += inputs->rows();
      if (targets_) block.targets = class_numbers(values_of(*targets_->next_rows(rows), chosen));
    }
    return block;
  }

 private:
  // Models of a table take NaN for a missing cell.
  void require_finite(const std::vector<double>& values, std::int64_t row_size) const {
    const auto bad = std::ranges::find_if(values, [&](double x) {
      return std::isinf(x) || (std::isnan(x) && !preprocessing_->is_encoded());
    });
    if (bad == values.end()) return;
    throw InputError("{} holds {} at index {}, but values must be finite.", options_->file.string(),
                     *bad, rows_read_ + (bad - values.begin()) / row_size);
  }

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

  const Options* options_;
  const Preprocessing* preprocessing_;
  ArrayFile inputs_;
  std::optional<ArrayFile> targets_;
  std::int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<PredictionInput> PredictionInput::open(const Options& options,
                                                       const Preprocessing& preprocessing) {
  const Path& file = options.file;
  const bool named_as_array = file.extension() == ".npy" || file.extension() == ".npz";
  if (named_as_array || ArrayFile::recognizes(file)) {
    if (!options.id_columns.empty())
      throw InputError("--id names a column, but {} is an array; leave it out.", file.string());
    return std::make_unique<ArrayInput>(options, preprocessing);
  }
  auto input = std::make_unique<CsvInput>(options, preprocessing);
  if (options.targets)
    throw InputError("--targets goes with an array; a CSV holds its target as a column.");
  return input;
}

}  // namespace rung
