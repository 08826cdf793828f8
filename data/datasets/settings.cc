#include "data/datasets/settings.h"

#include <cstdlib>

#include "base/lists.h"
#include "base/text_decoder.h"

namespace rung {
namespace {

constexpr double kMostFill = std::numeric_limits<float>::max();
constexpr std::int64_t kMostFolds = 100;
constexpr std::int64_t kMostBins = 256;

Path path_from(const Field& field, const Path& folder) {
  const std::string text = field.text();
  const char* home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr) return Path(home) / text.substr(2);
  return folder / text;
}

std::vector<Field> one_or_many(const std::optional<Field>& field) {
  return field ? field->at_least_one("a column's name, or a list of names") : std::vector<Field>();
}

ColumnChoice parse_choice(const Field& field) {
  ColumnChoice choice{field};
  std::optional<Field> type = field;
  if (field.json().is_object()) {
    field.allow_keys({"type", "fill", "flag"});
    type = field.find("type");
    if (const auto fill = field.find("fill")) choice.fill = fill->number(-kMostFill, kMostFill);
    if (const auto flag = field.find("flag")) choice.flagged = flag->boolean();
  }
  if (!type) return choice;
  const std::string name =
      type->one_of({"number", "category", "date", "date_dmy", "date_mdy", "ignore"});
  using enum ColumnEncoding::Kind;
  choice.ignored = name == "ignore";
  choice.kind = name == "number" ? kNumber : name == "category" ? kCategory : kDate;
  if (name == "date_dmy") choice.date_order = DateOrder::kDayFirst;
  if (name == "date_mdy") choice.date_order = DateOrder::kMonthFirst;
  return choice;
}

DataSource parse_source(const Field& field, const Path& folder) {
  const auto file = [&](std::string_view key) {
    return DataFile{field.at(key), path_from(field.at(key), folder)};
  };
  const auto has = [&](std::string_view key) { return field.find(key) ? 1 : 0; };
  if (!field.json().is_object() || has("csv") + has("parquet") + (has("x") | has("y")) > 1) {
    field.expected("either {csv: FILE, target: COLUMN} or {x: FILE, y: FILE}");
  }
  if (field.find("x") || field.find("y")) {
    field.allow_keys({"x", "y"});
    return {.inputs = file("x"), .targets = file("y")};
  }
  field.allow_keys({"csv", "parquet", "target", "features", "ignore", "columns", "missing",
                    "delimiter", "decimal", "encoding", "standardize", "x", "y"});
  DataSource source{.inputs = file(field.find("parquet") ? "parquet" : "csv"),
                    .target_columns = one_or_many(field.find("target")),
                    .feature_columns = one_or_many(field.find("features")),
                    .ignored_columns = one_or_many(field.find("ignore"))};
  if (const auto columns = field.find("columns"))
    source.column_choices = transformed(columns->members(), parse_choice);
  source.missing_words = transformed(one_or_many(field.find("missing")), &Field::scalar_text);
  if (const auto delimiter = field.find("delimiter")) {
    const std::string text = delimiter->text();
    if (text.size() != 1 || text.find_first_of("\"\r\n") == 0) {
      delimiter->expected(R"(one character, such as ";" or "\t")");
    }
    source.csv.delimiter = text[0];
  }
  if (const auto mark = field.find("decimal"))
    source.csv.decimal_mark = mark->one_of({".", ","})[0];
  if (const auto encoding = field.find("encoding")) {
    source.csv.encoding = encoding->text();
    DataFile{*encoding}.blame([&] { return TextDecoder(source.csv.encoding); });
  }
  return source;
}

HeldOut parse_held_out(const Field& field, const Path& folder, const DataSource& train) {
  if (!field.json().is_object()) {
    if (!field.json().is_number() || field.number() <= 0 || field.number() >= 1) {
      field.expected(fmt::format("a fraction between 0 and 1, {{rows: N}}, {}or files as for train",
                                 field.name() == "validation" ? "{folds: N}, " : ""));
    }
    return {.fraction = field.number()};
  }
  if (const auto rows = field.find("rows")) {
    field.allow_keys({"rows"});
    return {.rows = rows->integer(1)};
  }
  HeldOut set{.files = parse_source(field, folder)};
  if (set.files->is_table() != train.is_table())
    field.fail(fmt::format("train and {} must both be tables, or both be arrays.", field.name()));
  if (set.files->csv.encoding.empty()) set.files->csv.encoding = train.csv.encoding;
  for (const char* key : {"columns", "missing"}) {
    if (const auto misplaced = field.find(key))
      misplaced->fail(fmt::format("train's `{}` holds for every table; put it there.", key));
  }
  return set;
}

void parse_split(const Field& data, const Path& folder, DataSettings& settings) {
  if (const auto validation = data.find("validation")) {
    if (validation->json().contains("folds")) {
      validation->allow_keys({"folds"});
      settings.folds = validation->at("folds").integer(2, kMostFolds);
    } else {
      settings.validation = parse_held_out(*validation, folder, settings.train);
    }
  }
  if (const auto test = data.find("test"))
    settings.test = parse_held_out(*test, folder, settings.train);
  if (const auto stratify = data.find("stratify")) settings.stratify = stratify->boolean();
  if (const auto all_rows = data.find("all_rows")) settings.all_rows = all_rows->boolean();
}

}  // namespace

DataSettings DataSettings::parse(const Field& data, const Path& folder) {
  data.allow_keys({"train", "validation", "test", "stratify", "all_rows", "folder", "standardize",
                   "bins", "scale_target", "samples_per_epoch"});
  const auto named_folder = data.find("folder");
  const Path base = named_folder ? path_from(*named_folder, folder) : folder;
  if (std::error_code ignored; named_folder && !is_directory(base, ignored)) {
    named_folder->fail(fmt::format(
        "there is no folder {}; name the one with the data, as in --set trainer.data.folder=PATH.",
        base.string()));
  }

  const Field train = data.at("train");
  DataSettings settings{.field = data, .train = parse_source(train, base)};
  if (settings.train.is_table()) train.at("target");
  parse_split(data, base, settings);
  for (const Field& place : {data, train}) {
    const auto standardize = place.find("standardize");
    if (!standardize) continue;
    settings.standardize = standardize->boolean();
    if (*settings.standardize && !settings.train.is_table()) {
      standardize->fail("only CSV features are standardised; scale the array before saving it.");
    }
  }
  if (const auto bins = data.find("bins")) {
    if (!settings.train.is_table())
      bins->fail("only a table's columns are put in bins; remove it.");
    settings.bins = bins->integer(0, kMostBins);
  }
  if (const auto scale = data.find("scale_target")) settings.scale_target = scale->boolean();
  if (const auto samples = data.find("samples_per_epoch")) {
    settings.samples_per_epoch = samples->integer(1, std::int64_t{1} << 40);
  }
  return settings;
}

std::vector<Path> DataSettings::files() const {
  std::vector<Path> paths;
  for (const DataSource* source : {&train, validation.files ? &*validation.files : nullptr,
                                   test.files ? &*test.files : nullptr}) {
    if (source == nullptr) continue;
    paths.push_back(source->inputs.path);
    if (source->targets) paths.push_back(source->targets->path);
  }
  return paths;
}

}  // namespace rung
