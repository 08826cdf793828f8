#pragma once

#include "scheduler/search/space.h"
#include "script/script_spec.h"
#include "storage/checkpoints/criteria.h"

namespace rung {

// What a sweep's trials run, and what the rest of rung must know of that.
class Program {
 public:
  enum class Kind {
    kNone,  // Only a simulation needs none.
    kBuiltIn,
    kCommand,
    kFunction,  // A command that loads the Python function in the sweep's folder.
    kScript,
  };

  // Reads a sweep file's `trainer`, `command` or `script`. Throws FieldError.
  static Program parse(const Field& root, const Space& space, const Criteria& criteria);

  bool is(Kind kind) const { return kind_ == kind; }
  bool is_users_code() const { return !words_.empty(); }
  // The command; for a script, with its $names. Empty unless it is the user's code.
  const std::vector<std::string>& words() const { return words_; }
  // The sweep file's `trainer` or `script` section, with its $names; otherwise null.
  const Json& section() const { return section_; }
  const std::optional<ScriptSpec>& script() const { return script_; }

  // Throws FieldError if the built-in trainer's section names a value that `config` lacks.
  void check(const Json& config) const;

  // Whether its trials can ask for values as they run.
  bool can_ask() const { return is(Kind::kCommand) || is(Kind::kFunction); }
  bool can_pause() const { return !script_ || script_->can_pause(); }
  // Whether an epoch's checkpoint may come after its report, or not at all.
  bool attaches_late() const { return script_.has_value(); }
  // Whether it is never told how many epochs to train.
  bool ends_by_itself() const { return script_ && !script_->mentions("trial.max_epochs"); }
  // Whether all of a trial's ranks must see one working folder.
  bool ranks_share_a_folder() const { return script_.has_value(); }

 private:
  Kind kind_ = Kind::kNone;
  std::vector<std::string> words_;
  Json section_;
  std::optional<ScriptSpec> script_;
};

}  // namespace rung
