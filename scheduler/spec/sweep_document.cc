#include "scheduler/spec/sweep_document.h"

#include <array>

#include "base/text.h"
#include "base/yaml/older_scalars.h"

namespace rung {
namespace {

void refuse_wandb_key(const std::string& assignment) {
  constexpr auto kEquivalents = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"method", "search"},
      {"run_cap", "trials"},
      {"parameters", "space"},
      {"early_terminate", "scheduler"},
      {"program", "script.run"},
      {"command", "script.run"},
      {"metric.name", "metric"},
      {"metric.goal", "mode"},
      {"metric.target", "scheduler.target"},
  });
  const std::string path = assignment.substr(0, assignment.find('=')) + '.';
  for (const auto& [theirs, ours] : kEquivalents) {
    if (!path.starts_with(fmt::format("{}.", theirs))) continue;
    throw InputError(
        "--set {}: it changes rung's equivalent of the file, which `rung check` prints; there, {} "
        "is {}.",
        shortened(assignment, 80), theirs, ours);
  }
}

}  // namespace

SweepDocument::SweepDocument(YamlDocument file, const std::string& file_name,
                             const std::vector<std::string>& overrides)
    : document_(std::move(file)) {
  if (is_wandb_sweep(document_.json())) {
    translate(file_name, overrides);
  } else {
    for (const std::string& assignment : overrides) document_.set(assignment);
    keep_spellings(document_);
  }
  // An adopted document, as a translation is, has no text of its own.
  text_ = overrides.empty() && !document_.text().empty() ? document_.text() : to_yaml(json());
}

void keep_spellings(YamlDocument& document) {
  const Json& file = document.json();
  if (!file.is_object() || !file.value("script", Json()).is_object()) return;
  Json spell = file["script"].value("spell", Json::object());
  for (const auto& [pointer, spelling] : document.spellings()) {
    Json::json_pointer place(pointer);
    if (!file.contains(place)) continue;
    if (pointer.starts_with("/script/run/") || pointer.starts_with("/script/resume/")) {
      document.put(pointer, spelling);
    } else if (pointer.starts_with("/space/") && place.parent_pointer().back() == "choice") {
      const std::string value = to_text(file[place]);
      std::string name;
      for (place = place.parent_pointer().parent_pointer(); !place.parent_pointer().empty();
           place.pop_back())
        name = place.back() + (name.empty() ? "" : ".") + name;
      if (spell.is_object() && spell.emplace(name, Json::object()).first->is_object())
        spell[name].emplace(value, Json::array({spelling}));
    }
  }
  if (!spell.empty()) document.put("/script/spell", spell);
}

void SweepDocument::translate(const std::string& file_name,
                              const std::vector<std::string>& overrides) {
  // W&B reads its files as YAML 1.1.
  original_ = YamlDocument::parse(respell_older_scalars(document_.text()), file_name);
  try {
    translation_ = translate_wandb_sweep(original_->root());
  } catch (const FieldError& error) {
    throw original_->locate(error);
  }
  for (const FieldError& warning : translation_.warnings) {
    warnings_.emplace_back(original_->locate(warning).what());
  }

  document_ = YamlDocument::adopt(translation_.sweep, file_name);
  for (const std::string& assignment : overrides) {
    refuse_wandb_key(assignment);
    document_.set(assignment);
  }
  for (const auto& [assignments, warning] : wandb_defaults(json())) {
    for (const std::string& assignment : assignments) document_.set(assignment);
    warnings_.push_back(fmt::format("{}: {}", file_name, warning));
  }
}

InputError SweepDocument::locate(const FieldError& error) const {
  if (!original_) return document_.locate(error);
  Json::json_pointer place(error.pointer());
  while (!json().contains(place)) place.pop_back();
  if (!translation_.sweep.contains(place) || translation_.sweep[place] != json()[place]) {
    return document_.locate(error);
  }
  while (!place.empty() && !translation_.origins.contains(place.to_string())) place.pop_back();
  return original_->locate(
      FieldError(place.empty() ? "" : translation_.origins.at(place.to_string()), error.what()));
}

}  // namespace rung
