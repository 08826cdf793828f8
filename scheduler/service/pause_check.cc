#include "scheduler/service/pause_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "scheduler/service/rehearsal.h"
#include "weights/state_dict.h"

namespace rung {
namespace {

bool has_same(const Metrics& metrics, const std::string& name, double value) {
  const auto found = metrics.find(name);
  return found != metrics.end() &&
         (found->second == value || (std::isnan(found->second) && std::isnan(value)));
}

// Equal tensors may be pickled differently.
bool hold_same_weights(const Path& a, const Path& b) {
  if (MappedFile(a).bytes() == MappedFile(b).bytes()) return true;
  const Path plain_a = Path(a) += ".plain", plain_b = Path(b) += ".plain";
  try {
    weights::write_state_dict(plain_a, weights::read_state_dict(a));
    weights::write_state_dict(plain_b, weights::read_state_dict(b));
  } catch (const InputError&) {
    return true;  // They are not tensors alone, so the metrics must speak for them.
  }
  return MappedFile(plain_a).bytes() == MappedFile(plain_b).bytes();
}

std::optional<Divergence> compare(const Rehearsal& straight, const Rehearsal& other,
                                  const std::string& metric,
                                  const std::vector<std::string>& ignored) {
  const std::size_t shared = std::min(straight.epochs.size(), other.epochs.size());
  for (std::size_t i = 0; i < shared; ++i) {
    std::vector<std::string> names = {metric};
    for (const auto& [name, value] : straight.epochs[i]) names.push_back(name);
    for (const std::string& name : names) {
      const double value = straight.epochs[i].at(name);
      if (has_same(other.epochs[i], name, value) || std::ranges::count(ignored, name) > 0) continue;
      const auto found = other.epochs[i].find(name);
      return Divergence{
          static_cast<int>(i + 1),
          fmt::format("{} is {} instead of {}", name,
                      found == other.epochs[i].end() ? "missing" : fmt::format("{}", found->second),
                      value)};
    }
  }
  const auto next = static_cast<int>(shared + 1);
  if (!other.error.empty()) return Divergence{next, "it fails: " + other.error};
  if (straight.epochs.size() != other.epochs.size()) {
    return Divergence{
        next, fmt::format("it ends after {} instead of {}",
                          counted(std::ssize(other.epochs), "epoch"), straight.epochs.size())};
  }
  if (straight.final_weights && other.final_weights &&
      !hold_same_weights(*straight.final_weights, *other.final_weights)) {
    return Divergence{next - 1, "the metrics agree, but the weights do not"};
  }
  return std::nullopt;
}

std::vector<std::string> unsteady_metrics(const Rehearsal& a, const Rehearsal& b,
                                          const std::string& except) {
  std::set<std::string> names;
  for (std::size_t i = 0; i < std::min(a.epochs.size(), b.epochs.size()); ++i) {
    for (const auto& [name, value] : a.epochs[i]) {
      if (name != except && !has_same(b.epochs[i], name, value)) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

PauseCheck check_pauses(const NewSweep& sweep, std::optional<int> epochs,
                        const WorkerSupply& workers,
                        const std::function<void(const std::string&)>& on_notice) {
  using enum PauseCheck::Outcome;
  if (!sweep.spec().program.can_pause()) {
    throw InputError(
        "the script has no `resume` words, so it is never paused, and there is nothing to check.");
  }
  const auto scratch = rehearsal_room(sweep, workers);
  const int last = epochs.value_or(sweep.spec().max_epochs());
  const std::string& metric = sweep.spec().objective().metric;
  const auto run = [&](const char* name, std::vector<int> milestones) {
    on_notice(fmt::format("Training trial 0 {}...", name));
    return rehearse(sweep, SweepFolder(*scratch / name), std::move(milestones), workers);
  };

  const Rehearsal straight = run("straight", {last});
  if (straight.interrupted) return {kInterrupted};
  if (!straight.error.empty())
    throw Error("trial 0 fails even without a pause: {}", straight.error);
  std::ranges::for_each(straight.notices, on_notice);
  const Rehearsal again = run("again", {last});
  if (again.interrupted) return {kInterrupted};
  PauseCheck check{.epochs = static_cast<int>(straight.epochs.size()),
                   .saves_checkpoints = !straight.files.empty(),
                   .unsaved = straight.unsaved,
                   .ignored = unsteady_metrics(straight, again, metric)};
  auto divergence = compare(straight, again, metric, check.ignored);
  if (divergence) {
    check.outcome = kNotRepeatable;
  } else if (check.saves_checkpoints) {
    std::vector<int> every_epoch(check.epochs);
    std::iota(every_epoch.begin(), every_epoch.end(), 1);
    every_epoch.back() = last;  // Scripts set their schedules by it.
    const Rehearsal paused = run("with a pause after each epoch", std::move(every_epoch));
    if (paused.interrupted) return {kInterrupted};
    divergence = compare(straight, paused, metric, check.ignored);
    if (divergence) check.outcome = kChangedByPause;
  }
  check.divergence = divergence.value_or(Divergence());
  return check;
}

}  // namespace rung
