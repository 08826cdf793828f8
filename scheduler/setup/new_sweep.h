#pragma once

#include <memory>

#include "scheduler/launch/launcher.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// A sweep file that has passed every check, with all that its folder will hold.
class NewSweep {
 public:
  struct Options {
    Path file;
    std::vector<std::string> overrides;  // Each KEY=VALUE.
    std::optional<Path> workdir;         // By default, the file's folder.
    WorkerSupply workers;
    std::optional<Json> contents;  // In place of the file's, which then only gives errors a name.
    std::optional<std::string> text;  // The same, as YAML.
    std::optional<Path> function;     // A folder of files, for the sweep folder's function/.
    // Its given configurations have trained before, perhaps under a space with other names.
    bool is_rerun = false;
  };

  // Throws InputError with the file and line. Writes nothing that outlasts it.
  explicit NewSweep(const Options& options);

  const SweepSpec& spec() const { return spec_; }
  const std::string& name() const { return settings_.name; }
  // The sweep file that the folder will hold. For a file of W&B's, that is a translation.
  const std::string& text() const { return text_; }
  Json file() const { return Json::parse(settings_.spec); }
  bool is_translated() const { return translated_; }
  // What is valid, but probably not meant.
  const std::vector<std::string>& warnings() const { return warnings_; }
  const std::vector<PrecedentRecord>& precedents() const { return precedents_; }
  // A line on the built-in trainer's data; empty for a command.
  const std::string& data_summary() const { return data_summary_; }
  // As in TrainerFacts; empty unless that data is a table.
  const Json& data_columns() const { return data_columns_; }

  // The folder appears whole or not at all. Throws InputError unless it is absent or empty.
  void create(const SweepFolder& folder) const;

 private:
  void check_against_files(const Field& root);
  void import_weights(const Field& field);
  void check_built_in_trainer(const Field& root);
  void fill(const SweepFolder& draft, const SweepFolder& folder) const;

  SweepSpec spec_;
  SweepSettings settings_;
  std::vector<PrecedentRecord> precedents_;
  Path source_;
  std::optional<Path> function_;
  WorkerSupply workers_;
  std::string text_;
  bool translated_ = false;
  std::string data_summary_;
  Json data_columns_;
  std::vector<std::string> warnings_;
  Json preprocessing_;
  std::shared_ptr<const Path> init_weights_;  // A temporary folder that holds them.
};

// Throws InputError for a path that could not be told to a trainer.
void require_utf8(const Path& path);

// Throws the InputError that `create` would for a folder that is taken.
void require_unused(const SweepFolder& folder);

}  // namespace rung
