#include "data/datasets/preprocessing.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/field.h"
#include "base/lists.h"
#include "data/datasets/array.h"
#include "data/datasets/encoder.h"
#include "data/datasets/preprocessing_migration.h"

namespace rung {
namespace {

// Version 1 is written whenever a reader of that version would understand the file.
constexpr int kFirstVersion = 1;
constexpr int kEncodedVersion = 2;

const std::vector<std::string_view>& task_names() {
  static const std::vector<std::string_view> names = {"classes", "binary", "regression"};
  return names;
}

std::int64_t size_in(const Field& field) { return field.integer(1, 1 << 30); }
double number_in(const Field& field) { return field.number(); }
double positive_in(const Field& field) { return field.number(std::numeric_limits<double>::min()); }

template <typename Read>
auto list_in(const std::optional<Field>& list, Read read) {
  return transformed(list ? list->elements() : std::vector<Field>(), read);
}

void write_encoding(const std::string& column, const ColumnEncoding& encoding, Json& json) {
  if (encoding.kind == ColumnEncoding::Kind::kCategory)
    json["categories"][column] = encoding.categories;
  if (encoding.kind == ColumnEncoding::Kind::kDate) {
    json["dates"][column] = {{"day_first", encoding.date_order != DateOrder::kMonthFirst},
                             {"cycles", encoding.cycles}};
    if (!encoding.date_order) json["dates"][column]["order_known"] = false;
  }
  if (!encoding.edges.empty()) json["edges"][column] = encoding.edges;
  if (encoding.flagged) json["flagged"].push_back(column);
}

ColumnEncoding read_encoding(const std::string& column, const Field& root) {
  ColumnEncoding encoding{.edges = list_in(root.at("edges").find(column), number_in)};
  if (std::ranges::adjacent_find(encoding.edges, std::greater_equal()) != encoding.edges.end())
    root.at("edges").at(column).expected("in ascending order");
  if (const auto categories = root.at("categories").find(column)) {
    encoding.kind = ColumnEncoding::Kind::kCategory;
    encoding.categories = list_in(categories, &Field::text);
  } else if (const auto date = root.at("dates").find(column)) {
    encoding.kind = ColumnEncoding::Kind::kDate;
    encoding.cycles = list_in(date->at("cycles"), positive_in);
    if (const auto known = date->find("order_known"); !known || known->boolean()) {
      encoding.date_order =
          date->at("day_first").boolean() ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
    }
  }
  encoding.flagged = std::ranges::count(list_in(root.at("flagged"), &Field::text), column) > 0;
  return encoding;
}

bool has_matching_lengths(const Preprocessing& data) {
  const auto fits = [](const auto& list, const std::vector<std::int64_t>& shape) {
    return list.empty() || std::ssize(list) == values_in(shape);
  };
  const auto has_each = [&](const auto& list) { return list.size() == data.encodings.size(); };
  return fits(data.columns, data.raw_shape()) && has_each(data.mean) && has_each(data.deviation) &&
         has_each(data.fill) && fits(data.target_columns, data.target_shape) &&
         fits(data.target_mean, data.target_shape) &&
         data.target_mean.size() == data.target_deviation.size() &&
         fits(features_of(data), data.input_shape);
}

}  // namespace

std::vector<std::int64_t> Preprocessing::raw_shape() const {
  return is_encoded() ? std::vector<std::int64_t>{std::ssize(columns)} : input_shape;
}

std::int64_t Preprocessing::output_size() const {
  return task == Task::kClasses ? classes : values_in(target_shape);
}

std::string Preprocessing::class_name(std::int64_t index) const {
  return index < std::ssize(class_names) ? class_names[index] : std::to_string(index);
}

Json Preprocessing::to_json() const {
  Json json;
  json["version"] = is_encoded() || !target_mean.empty() ? kEncodedVersion : kFirstVersion;
  json["task"] = task_names()[static_cast<std::size_t>(task)];
  json["input_shape"] = input_shape;
  json["integer_inputs"] = integer_inputs;
  json["byte_divisor"] = byte_divisor;
  json["columns"] = columns;
  json["mean"] = mean;
  json["std"] = deviation;
  json["fill"] = fill;
  json["categories"] = Json::object();
  if (is_encoded()) {
    json["dates"] = Json::object();
    json["edges"] = Json::object();
    json["flagged"] = Json::array();
    for (std::size_t i = 0; i < columns.size(); ++i) write_encoding(columns[i], encodings[i], json);
    json["clip"] = clip;
    json["missing"] = missing_words;
  }
  json["target_shape"] = target_shape;
  json["target_columns"] = target_columns;
  if (!target_mean.empty()) {
    json["target_mean"] = target_mean;
    json["target_std"] = target_deviation;
  }
  json["classes"] = classes;
  json["class_names"] = class_names;
  return json;
}

Preprocessing Preprocessing::from_json(const Json& json) {
  const Json migrated = migrated_preprocessing(json);
  const Field root(migrated);
  root.at("version").integer(kFirstVersion, kEncodedVersion);
  const auto task = std::ranges::find(task_names(), root.at("task").one_of(task_names()));
  Preprocessing result{.task = static_cast<Task>(task - task_names().begin()),
                       .input_shape = list_in(root.at("input_shape"), size_in),
                       .integer_inputs = root.at("integer_inputs").boolean(),
                       .byte_divisor = positive_in(root.at("byte_divisor")),
                       .columns = list_in(root.at("columns"), &Field::text),
                       .mean = list_in(root.at("mean"), number_in),
                       .deviation = list_in(root.at("std"), positive_in),
                       .fill = list_in(root.at("fill"), number_in),
                       .missing_words = list_in(root.find("missing"), &Field::text),
                       .target_shape = list_in(root.at("target_shape"), size_in),
                       .target_columns = list_in(root.at("target_columns"), &Field::text),
                       .target_mean = list_in(root.find("target_mean"), number_in),
                       .target_deviation = list_in(root.find("target_std"), positive_in),
                       .classes = root.at("classes").integer(0),
                       .class_names = list_in(root.at("class_names"), &Field::text)};
  if (root.find("edges")) {
    result.clip = root.at("clip").number(0);
    for (const std::string& column : result.columns)
      result.encodings.push_back(read_encoding(column, root));
  }
  if (!has_matching_lengths(result))
    root.fail("its columns, statistics and shapes differ in length.");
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
