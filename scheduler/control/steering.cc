#include "scheduler/control/steering.h"

#include <algorithm>

#include "base/dotted_names.h"
#include "base/random.h"
#include "base/text.h"
#include "scheduler/control/transitions.h"
#include "scheduler/spec/revision.h"

namespace rung {
namespace {

// "trial 7", "trials 7, 9".
std::string named(const std::vector<TrialId>& trials) {
  return fmt::format("trial{} {}", trials.size() == 1 ? "" : "s", joined(trials));
}

bool may_train_again(const TrialRecord& trial) {
  return trial.state == TrialState::kPending || trial.state == TrialState::kRunning ||
         trial.state == TrialState::kPaused || trial.reason == StopReason::kSweepEnded;
}

// Each returns what it changed, with no text if that is nothing.
class Steerer {
 public:
  Steerer(SweepSpec& spec, CatalogWriter& catalog, TrialBoard& board)
      : spec_(spec), catalog_(catalog), board_(board) {}

  ChangeRecord operator()(const StopTrials& command) {
    ChangeRecord change;
    for (const TrialId id : checked(command.trials)) {
      if (stop(id)) change.trials.push_back(id);
    }
    if (!change.trials.empty()) change.text = "stopped " + named(change.trials);
    return change;
  }

  ChangeRecord operator()(const ExcludeTrials& command) {
    // A configuration is ranked by all its repeats together.
    std::set<TrialId> all;
    for (const TrialId id : checked(command.trials)) {
      for (const TrialId repeat : catalog_.repeats_of(board_.origin(id).configuration))
        all.insert(repeat);
    }
    ChangeRecord change;
    for (const TrialId id : all) {
      if (board_[id].excluded == !command.undo) continue;
      if (!command.undo) stop(id);
      catalog_.set_excluded(id, !command.undo);
      change.trials.push_back(id);
    }
    if (change.trials.empty()) return change;
    board_.reload();
    change.text = (command.undo ? "took back " : "excluded ") + named(change.trials);
    return change;
  }

  ChangeRecord operator()(const AddTrial& command) {
    const TrialId first = std::ssize(board_.trials());
    board_.asks().check_given(Field(command.values));
    Json base = Json::object();
    Json plan = Json::object();
    if (command.from) {
      base = spec_.space.without_derived(catalog_.config(catalog_.trial(*command.from).id));
      plan = board_.asks().take_values(*command.from, base);
    }
    board_.add_given(configuration_for(command, std::move(base), first), std::move(plan));
    ChangeRecord change;
    for (TrialId id = first; id < std::ssize(board_.trials()); ++id) change.trials.push_back(id);
    change.text = "added " + named(change.trials);
    if (command.from) change.text += fmt::format(", from trial {}", *command.from);
    const Json leaves = flattened(command.values);
    for (const char* joint = ", with "; const auto& [name, value] : leaves.items())
      change.text += fmt::format("{}{}={}", std::exchange(joint, " "), name, plain_text(value));
    return change;
  }

  ChangeRecord operator()(const ChangeSettings& command) {
    Revision revision(catalog_, command.assignments, Revision::Occasion::kSet);
    catalog_.set_settings(revision.settings);
    spec_.limits = revision.spec.limits;
    if (revision.changes_space) {
      spec_.space = std::move(revision.spec.space);
      spec_.search = std::move(revision.spec.search);
      board_.reload();
    }
    return {.text = "set " + joined(command.assignments, " ")};
  }

  ChangeRecord operator()(DrawNoMore /*command*/) {
    SweepSettings settings = catalog_.settings();
    if (settings.criteria.breeds)
      throw InputError("a pbt sweep's trials depend on each other, so it cannot be drained.");
    ChangeRecord change;
    for (TrialId id = 0; id < std::ssize(board_.trials()); ++id) {
      if (board_[id].given && catalog_.attempts(id).empty() && stop(id))
        change.trials.push_back(id);
    }
    if (settings.trials == catalog_.drawn_count() && change.trials.empty()) return change;
    settings.trials = catalog_.drawn_count();
    catalog_.set_settings(settings);
    change.text = fmt::format("ended the search at {}", counted(settings.trials, "trial"));
    return change;
  }

  ChangeRecord operator()(StopRun /*command*/) { return {}; }

 private:
  std::set<TrialId> checked(const std::vector<TrialId>& trials) const {
    for (const TrialId id : trials) catalog_.trial(id);
    return {trials.begin(), trials.end()};
  }

  bool stop(TrialId id) {
    if (!may_train_again(board_[id])) return false;
    board_.update(stopped(board_[id], StopReason::kRequested));
    return true;
  }

  Json configuration_for(const AddTrial& command, Json values, TrialId id) const {
    const Space& space = spec_.space;
    std::optional<std::uint64_t> seed = mix_seed(mix_seed(spec_.search.seed, "added"), id);
    // The options that a script's baseline goes without are its own defaults.
    if (command.from && spec_.program.script() && board_[*command.from].given) seed.reset();
    const Json leaves = flattened(command.values);
    space.put(values, leaves);
    if (command.from) drop_other_options(values, leaves);
    Json config = space.compose(values, seed);
    spec_.program.check(config);
    return config;
  }

  // Changing an optimizer's type leaves behind the old one's parameters.
  void drop_other_options(Json& values, const Json& changed) const {
    const Space& space = spec_.space;
    const Point point = space.approximate(values);
    std::set<std::string> applying;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (space.applies(i, point)) applying.insert(space.parameters()[i].name);
    }
    for (const Parameter& parameter : space.parameters()) {
      const bool has_option = parameter.condition && point[parameter.condition->parameter];
      if (has_option && !applying.contains(parameter.name) && !changed.contains(parameter.name))
        erase_dotted(values, parameter.name);
    }
  }

  SweepSpec& spec_;
  CatalogWriter& catalog_;
  TrialBoard& board_;
};

}  // namespace

ChangeRecord steer(SweepSpec& spec, CatalogWriter& catalog, TrialBoard& board,
                   const SteeringRequest& request, double now) {
  for (const ChangeRecord& change : catalog.changes()) {
    if (change.request == request.id) return change;
  }
  ChangeRecord change = std::visit(Steerer(spec, catalog, board), request.command);
  change.request = request.id;
  change.time = now;
  if (!change.text.empty()) catalog.add_change(change);
  return change;
}

}  // namespace rung
