#include "scheduler/policy/repeat_race.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "storage/catalog/contenders.h"

namespace rung {
namespace {

constexpr std::size_t kLeadersForNoise = 5;
constexpr std::int64_t kFirstsForEachRepeated = 3;

// Near the 95th percentile of Student's t.
double deviations_needed(int degrees_of_freedom) { return 1.65 + 2.0 / degrees_of_freedom; }

}  // namespace

void RepeatRace::on_unfinished(std::int64_t configuration, int repeat) {
  set(configuration, repeat, {});
}

void RepeatRace::on_finished(std::int64_t configuration, int repeat,
                             const std::optional<Score>& score) {
  set(configuration, repeat, {true, score ? score->losses : Losses()});
}

void RepeatRace::withdraw(std::int64_t configuration) {
  runners_.at(configuration).is_withdrawn = true;
  race_state_.reset();
}

void RepeatRace::set(std::int64_t configuration, int repeat, Repeat state) {
  if (configuration == std::ssize(runners_)) runners_.emplace_back();
  Runner& runner = runners_.at(configuration);
  if (repeat == std::ssize(runner.repeats)) {
    runner.repeats.emplace_back();
  } else if (!state.is_finished && !runner.repeats.at(repeat).is_finished) {
    return;
  }
  runner.repeats.at(repeat) = std::move(state);
  runner.is_spoilt = std::ranges::any_of(
      runner.repeats, [](const Repeat& each) { return each.is_finished && each.losses.empty(); });
  runner.means.clear();
  for (const Repeat& each : runner.repeats) {
    if (each.losses.empty()) break;
    Losses mean = runner.means.empty() ? each.losses : runner.means.back();
    for (std::size_t i = 0; i < mean.size(); ++i) {
      mean[i] += (each.losses[i] - mean[i]) / (runner.results() + 1);
    }
    runner.means.push_back(std::move(mean));
  }
  race_state_.reset();
}

int RepeatRace::started(std::int64_t configuration) const {
  return static_cast<int>(runners_.at(configuration).repeats.size());
}

// For each objective, the lead in one repeat that chance can explain. Empty until that can be told.
RepeatRace::Losses RepeatRace::margins(const std::vector<std::int64_t>& leaders) const {
  if (leaders.size() < 2) return {};
  const Runner& first = runners_[leaders.front()];
  Losses squares(first.means.front().size());
  int freedom = 0;
  for (std::size_t place = 1; place < std::min(leaders.size(), kLeadersForNoise); ++place) {
    const Runner& other = runners_[leaders[place]];
    const int shared = other.results();
    for (std::size_t i = 0; i < squares.size(); ++i) {
      const double usual = other.means[shared - 1][i] - first.means[shared - 1][i];
      for (int k = 0; k < shared; ++k) {
        squares[i] += std::pow(other.repeats[k].losses[i] - first.repeats[k].losses[i] - usual, 2);
      }
    }
    freedom += shared - 1;
  }
  for (double& square : squares) square = deviations_needed(freedom) * std::sqrt(square / freedom);
  return squares;
}

bool RepeatRace::is_outrun(const Runner& runner, const Runner& by, const Losses& margins) const {
  const int shared = runner.results();
  if (margins.empty() || by.results() < shared) return false;
  // What the repeats to come can change shrinks to nothing as the last one nears.
  const double share = std::sqrt(1.0 / shared - 1.0 / repeats_);
  Score handicapped(by.means[shared - 1], 0);
  for (std::size_t i = 0; i < margins.size(); ++i) handicapped.losses[i] += share * margins[i];
  return handicapped.dominates(Score(runner.means.back(), 0));
}

const RepeatRace::RaceState& RepeatRace::race_state() const {
  if (race_state_) return *race_state_;
  RaceState& race_state = race_state_.emplace();
  std::vector<std::int64_t> leaders;
  std::int64_t firsts = 0, repeated = 0;
  for (std::int64_t id = 0; id < std::ssize(runners_); ++id) {
    const Runner& runner = runners_[id];
    if (runner.is_withdrawn || (drops_ && (runner.is_spoilt || runner.results() == 0))) continue;
    ++firsts;
    if (started(id) > 1) ++repeated;
    if (started(id) < repeats_) race_state.in_the_running.push_back(id);
    if (runner.results() > 1) leaders.push_back(id);
  }
  if (!drops_) return race_state;
  race_state.openings = firsts / kFirstsForEachRepeated - repeated;

  const auto merit = [this](std::int64_t id) {
    return std::tuple(-runners_[id].results(), runners_[id].means.back().front(), id);
  };
  std::ranges::sort(leaders, {}, merit);
  const Losses chance = margins(leaders);
  std::vector<Score> furthest;
  for (const std::int64_t id : leaders) {
    if (runners_[id].results() < runners_[leaders[0]].results()) break;
    furthest.emplace_back(runners_[id].means.back(), 0);
  }
  const std::vector<std::size_t> front = non_dominated(furthest);
  std::erase_if(race_state.in_the_running, [&](std::int64_t id) {
    return std::ranges::any_of(front, [&](std::size_t place) {
      return is_outrun(runners_[id], runners_[leaders[place]], chance);
    });
  });
  std::ranges::sort(race_state.in_the_running, {}, merit);
  return race_state;
}

std::vector<std::int64_t> RepeatRace::candidates(std::int64_t most, bool otherwise_idle) const {
  std::vector<std::int64_t> found;
  std::int64_t openings = race_state().openings;
  for (const std::int64_t id : race_state().in_the_running) {
    if (std::ssize(found) == most) break;
    std::int64_t count = repeats_ - started(id);
    if (drops_ && !otherwise_idle) {
      const bool has_its_results = started(id) == runners_[id].results();
      count = has_its_results && (started(id) > 1 || openings-- > 0) ? 1 : 0;
    }
    found.insert(found.end(), std::min(count, most - std::ssize(found)), id);
  }
  return found;
}

bool RepeatRace::is_in_the_running(std::int64_t configuration) const {
  const Runner& runner = runners_.at(configuration);
  if (runner.is_spoilt || runner.is_withdrawn || runner.results() == repeats_ ||
      started(configuration) < 2)
    return false;
  return started(configuration) > runner.results() ||
         std::ranges::count(race_state().in_the_running, configuration) > 0;
}

}  // namespace rung
