#include "trainer/data/settings.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/random.h"

namespace rung {
namespace {

Path path_from(const Field& field, const Path& folder) {
  const std::string text = field.text();
  const char* home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr) return Path(home) / text.substr(2);
  return folder / text;
}

std::vector<Field> one_or_many(const std::optional<Field>& field) {
  if (!field) return {};
  if (!field->json().is_array()) return {*field};
  if (field->json().empty()) field->expected("a column's name, or a list of names");
  return field->elements();
}

DataSource parse_source(const Field& field, const Path& folder) {
  const auto file = [&](std::string_view key) {
    return DataFile{field.at(key), path_from(field.at(key), folder)};
  };
  if (!field.json().is_object() || (field.find("csv") && (field.find("x") || field.find("y")))) {
    field.expected("either {csv: FILE, target: COLUMN} or {x: FILE, y: FILE}");
  }
  if (field.find("x") || field.find("y")) {
    field.allow_keys({"x", "y"});
    return {.inputs = file("x"), .targets = file("y")};
  }
  field.allow_keys(
      {"csv", "target", "features", "ignore", "delimiter", "decimal", "standardize", "x", "y"});
  DataSource source{.inputs = file("csv"),
                    .target_columns = one_or_many(field.find("target")),
                    .feature_columns = one_or_many(field.find("features")),
                    .ignored_columns = one_or_many(field.find("ignore"))};
  if (const auto delimiter = field.find("delimiter")) {
    const std::string text = delimiter->text();
    if (text.size() != 1 || text.find_first_of("\"\r\n") == 0) {
      delimiter->expected(R"(one character, such as ";" or "\t")");
    }
    source.csv.delimiter = text[0];
  }
  if (const auto mark = field.find("decimal"))
    source.csv.decimal_mark = mark->one_of({".", ","})[0];
  return source;
}

void parse_validation(const Field& field, const Path& folder, DataSettings& settings) {
  if (!field.json().is_object()) {
    if (!field.json().is_number() || field.number() <= 0 || field.number() >= 1) {
      field.expected("a fraction between 0 and 1, {rows: N}, or files as for train");
    }
    settings.validation_fraction = field.number();
  } else if (const auto rows = field.find("rows")) {
    field.allow_keys({"rows"});
    settings.validation_rows = rows->integer(1);
  } else {
    settings.validation = parse_source(field, folder);
    if (settings.validation->is_csv() != settings.train.is_csv()) {
      field.fail("train and validation must both be CSV files, or both be arrays.");
    }
  }
}

}  // namespace

DataSettings DataSettings::parse(const Field& data, const Path& folder) {
  data.allow_keys({"train", "validation", "folder", "standardize", "samples_per_epoch"});
  const auto named_folder = data.find("folder");
  const Path base = named_folder ? path_from(*named_folder, folder) : folder;
  if (std::error_code ignored; named_folder && !is_directory(base, ignored)) {
    named_folder->fail(fmt::format(
        "there is no folder {}; name the one with the data, as in --set trainer.data.folder=PATH.",
        base.string()));
  }

  const Field train = data.at("train");
  DataSettings settings{.field = data, .train = parse_source(train, base)};
  if (settings.train.is_csv()) train.at("target");
  if (const auto validation = data.find("validation"))
    parse_validation(*validation, base, settings);
  for (const Field& place : {data, train}) {
    const auto standardize = place.find("standardize");
    if (!standardize) continue;
    settings.standardize = standardize->boolean();
    if (*settings.standardize && !settings.train.is_csv()) {
      standardize->fail("only CSV features are standardised; scale the array before saving it.");
    }
  }
  if (const auto samples = data.find("samples_per_epoch")) {
    settings.samples_per_epoch = samples->integer(1, std::int64_t{1} << 40);
  }
  return settings;
}

std::vector<Path> DataSettings::files() const {
  std::vector<Path> paths;
  for (const DataSource* source : {&train, validation ? &*validation : nullptr}) {
    if (source == nullptr) continue;
    paths.push_back(source->inputs.path);
    if (source->targets) paths.push_back(source->targets->path);
  }
  return paths;
}

DataSettings::Split DataSettings::split(std::int64_t rows, std::uint64_t sweep_seed) const {
  if (validation) return {.train = {.count = rows}};
  const std::int64_t held =
      validation_rows.value_or(std::max<std::int64_t>(1, std::llround(validation_fraction * rows)));
  if (held >= rows) {
    field.find("validation")
        .value_or(field)
        .fail(fmt::format("validation takes {} of the {} rows and leaves none to train on; hold "
                          "out fewer, or add rows.",
                          held, rows));
  }
  const Permutation shuffle(rows, mix_seed(sweep_seed, "validation"));
  return {.train = {.count = rows - held, .first = held, .shuffle = shuffle},
          .validation = {.count = held, .shuffle = shuffle}};
}

}  // namespace rung
