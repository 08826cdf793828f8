#include "scheduler/setup/trainer_check.h"

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "base/trainer_program.h"
#include "data/datasets/column_error.h"
#include "scheduler/search/substitution.h"

namespace rung {
namespace {

void refuse_names_in_data(const Field& field) {
  const Json& value = field.json();
  if (value.is_string() && field.text().starts_with('$') && !field.text().starts_with("$$")) {
    field.fail(fmt::format("every trial has the same data, so {} cannot be {}; give a value.",
                           field.name(), field.text()));
  }
  if (!value.is_structured()) return;
  for (const Field& child : value.is_object() ? field.members() : field.elements()) {
    if (child.name() != "samples_per_epoch") refuse_names_in_data(child);
  }
}

void require_repeats_for_folds(const Field& data, const SweepSpec& spec) {
  const auto validation = data.find("validation");
  if (spec.criteria.repeats || !validation || !validation->json().contains("folds")) return;
  validation->fail(fmt::format(
      "each fold is one of a configuration's repeats; add `repeats: {}` at the top of the file.",
      validation->at("folds").integer()));
}

}  // namespace

bool has_test_rows(const SweepSpec& spec) {
  if (!spec.program.is(Program::Kind::kBuiltIn)) return false;
  const Field data = Field(spec.program.section()).at("data");
  return data.find("test") && data.json().value("all_rows", Json()) != true;
}

TrainerFacts check_trainer(const SweepSpec& spec, const Path& workdir,
                           const std::optional<Path>& init_weights, const Json& preprocessing) {
  const Field section(spec.program.section(), "/trainer", "trainer");
  refuse_names_in_data(section.at("data"));
  std::vector<Json> probes = spec.space.probes();
  probes.insert(probes.end(), spec.given.begin(), spec.given.end());
  Json request = {{"trainers", Json::array()},
                  {"seed", spec.search.seed},
                  {"ranks", spec.resources.ranks},
                  {"gpus", spec.resources.gpus ? Json(*spec.resources.gpus) : Json("auto")},
                  {"max_epochs", spec.max_epochs()},
                  {"init_weights", init_weights ? Json(init_weights->string()) : Json()},
                  {"preprocessing", preprocessing}};
  for (const Json& config : probes) request["trainers"].push_back(substitute(section, config));

  const ProcessResult result =
      run_process({.command = {trainer_program(), "check"}, .folder = workdir}, to_text(request));
  if (!result.status.ok()) {
    throw Error("rung-trainer {}: {}", result.status.describe(), result.errors);
  }
  const Json answer = parse_json(result.output, "the answer of rung-trainer");
  if (answer.contains("error")) {
    const Json& error = answer["error"];
    std::string message = error.at("message");
    if (const std::size_t probe = error.value("probe", 0); probe > 0 && probe < probes.size()) {
      message += fmt::format("\n(with the values {})", shortened(to_text(probes[probe]), 200));
    }
    const std::string pointer = section.pointer() + error.value("pointer", "");
    if (error.at("of_column")) throw ColumnError(pointer, message);
    throw FieldError(pointer, message);
  }
  require_repeats_for_folds(section.at("data"), spec);
  return {answer.at("preprocessing"), answer.at("data_files"), answer.at("metrics"),
          answer.at("summary"),       answer.at("columns"),    answer.at("notes")};
}

}  // namespace rung
