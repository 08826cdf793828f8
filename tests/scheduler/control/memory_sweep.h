#pragma once

#include "base/yaml/document.h"
#include "scheduler/control/controller.h"

namespace rung {

inline std::uint64_t number_in_environment(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::stoull(text);
}

inline std::vector<std::string> texts_of(const std::vector<Notice>& notices) {
  std::vector<std::string> texts;
  for (const Notice& notice : notices) {
    if (!notice.text.empty()) texts.push_back(notice.text);
  }
  return texts;
}

// A real controller and catalog, without files.
struct MemorySweep {
  explicit MemorySweep(const std::string& yaml, const std::vector<PrecedentRecord>& precedents = {})
      : MemorySweep(YamlDocument::parse(yaml, "sweep.yaml"), precedents) {}

  MemorySweep(const YamlDocument& file, const std::vector<PrecedentRecord>& precedents)
      : spec(SweepSpec::parse(file.root())),
        catalog(CatalogWriter::create(":memory:", settings_with(file), precedents)) {
    restart();
  }

  SweepSettings settings_with(const YamlDocument& file) const {
    SweepSettings settings = spec.settings();
    settings.spec = to_text(file.json());
    return settings;
  }

  // As after a kill: whatever was not committed is lost.
  void restart(const ControllerOptions& options = {}) {
    controller.reset();
    catalog.roll_back();
    if (!catalog.changes().empty()) spec = stored_spec(catalog);
    controller.emplace(spec, catalog, options, 0);
  }

  // Runs the sweep to its end in one slot.
  void run(const std::function<double(TrialId, int epoch)>& loss) {
    while (!controller->is_over()) {
      const Launch launch = controller->launch("slot", 0);
      Verdict verdict{Verdict::Action::kContinue};
      for (int epoch = launch.epochs_done() + 1; verdict.action == Verdict::Action::kContinue;
           ++epoch) {
        verdict = controller->on_report(
            report({launch.attempt, epoch}, loss(launch.attempt.trial, epoch)), 0);
      }
      controller->on_end({launch.attempt}, 0);
      controller->commit(0);
    }
    finish();
  }

  void finish() {
    controller->conclude(0);
    controller->commit(0);
    controller->close();
  }

  static Report report(CheckpointId id, double loss) {
    return {id, {{"val_loss", loss}, {"size", id.attempt.trial * 7 % 5}}, {{kWeightsFile}}};
  }

  // "completed@9 stopped@1".
  std::string states() const {
    std::string text;
    for (const TrialRecord& trial : catalog.trials()) {
      text += fmt::format("{}{}@{}", text.empty() ? "" : " ", name_of(trial.state), trial.epochs);
    }
    return text;
  }

  SweepSpec spec;
  CatalogWriter catalog;
  std::optional<Controller> controller;
};

}  // namespace rung
