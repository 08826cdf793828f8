#include "script/runner/epoch_reporter.h"

#include <algorithm>

#include "script/runner/private_folder.h"
#include "storage/checkpoints/disk.h"
#include "storage/checkpoints/measured_weights.h"

namespace rung {
namespace {

constexpr std::size_t kMostValuesTold = 40;
constexpr std::size_t kMostFilesTold = 6;

std::vector<std::string> metrics_of(const Criteria& criteria) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const SweepObjective& objective : criteria.objectives) add(objective.metric);
  // Every sweep tracks val_loss in case it comes, which is no reason to look for other spellings.
  for (const SweepObjective& tracked : criteria.tracked) {
    if (tracked.metric != "val_loss") add(tracked.metric);
  }
  for (const Constraint& constraint : criteria.constraints) add(constraint.metric);
  return names;
}

}  // namespace

EpochReporter::EpochReporter(TrialLink& link, Options options)
    : link_(link),
      options_(std::move(options)),
      wanted_(metrics_of(options_.criteria)),
      ranker_(options_.criteria.objectives.front()),
      reported_before_(reported()),
      is_audited_(link.trial().at("audit")) {}

void EpochReporter::pass_over(const Shown& shown, std::string_view why) {
  if (is_audited_ && passed_over_.size() < kMostValuesTold)
    passed_over_.emplace(count(), std::pair(shown.text, std::string(why)));
}

void EpochReporter::replace_latest(const Shown& shown, std::string_view why) {
  const Shown replaced = epochs_.back();
  epochs_.pop_back();
  if (!why.empty()) pass_over(replaced, why);
  add(shown);
}

void EpochReporter::add_summary(double value) {
  const std::string& metric = ranker_.metric();
  const auto shows_it = [&](int epoch) { return (*this)[epoch].metrics.at(metric) == value; };
  if (!options_.has_summary || count() == 0 || shows_it(count())) return;
  const bool has_its_weights = best_kept_ > 0 && shows_it(best_kept_);
  Shown summary{(*this)[has_its_weights ? best_kept_ : count()].metrics};
  summary.metrics[metric] = value;
  summary.text = fmt::format("the run's summary: {}={}", metric, value);
  add(summary);
  if (!has_its_weights) return;
  link_draft(0, count());
  keep(count());
}

void EpochReporter::link_draft(int from, int to) const {
  using enum std::filesystem::copy_options;
  Disk().remove(draft_for(to));
  std::filesystem::copy(draft_for(from), draft_for(to), recursive | create_hard_links);
}

void EpochReporter::start_over(std::string_view why) {
  if (reported() > reported_before_) return;
  for (const Shown& shown : std::exchange(epochs_, {})) pass_over(shown, why);
  disown();
}

int EpochReporter::best() const {
  const Shown* best = ranker_.best_of(epochs_);
  return best == nullptr ? 0 : static_cast<int>(best - epochs_.data()) + 1;
}

bool EpochReporter::can_keep(int epoch) const {
  if (epoch <= reported_before_ || (link_.is_over() && epoch > reported())) return false;
  return epoch > last_kept_ || waiting_.contains(epoch);
}

bool EpochReporter::wants(int epoch) const {
  if (!can_keep(epoch)) return false;
  if (options_.can_pause || options_.criteria.by_last || is_audited_ || waiting_.contains(epoch))
    return true;
  std::vector<CheckpointRecord> with_it = kept_;
  with_it.push_back({{.epoch = epoch}, (*this)[epoch].metrics});
  return is_a_best(with_it.back(), with_it, options_.criteria);
}

bool EpochReporter::wants_only_the_last() const {
  return options_.criteria.by_last && !options_.can_pause && !is_audited_ && !is_at_its_end() &&
         !may_be_the_summary(count());
}

bool EpochReporter::may_be_the_summary(int epoch) const {
  const auto loss = [this](int of) { return ranker_.loss((*this)[of].metrics); };
  return options_.has_summary && (best_kept_ == 0 || epoch == best_kept_ ||
                                  Ranker::displaces(loss(epoch), loss(best_kept_)));
}

bool EpochReporter::has_weights(int epoch) const {
  return waiting_.contains(epoch) ||
         std::ranges::any_of(kept_, [&](const auto& kept) { return kept.id.epoch == epoch; });
}

void EpochReporter::keep(int epoch) {
  if (!has_weights(epoch)) {
    kept_.push_back({{.epoch = epoch}, (*this)[epoch].metrics});
    apply_retention(kept_, options_.criteria);
  }
  last_kept_ = std::max(last_kept_, epoch);
  if (may_be_the_summary(epoch)) link_draft(best_kept_ = epoch, 0);
  if (is_audited_) {
    std::vector<std::string>& names = files_[epoch] = files_below(draft_for(epoch));
    std::erase(names, kMeasuredFile);
    names.resize(std::min(names.size(), kMostFilesTold));
  }
  if (epoch > reported()) {
    waiting_.insert(epoch);
  } else {
    link_.attach(options_.first_epoch + epoch, draft_for(epoch));
  }
}

void EpochReporter::disown() {
  if (!kept_.empty() && reported() > reported_before_) link_.disown();
  for (const int epoch : std::exchange(waiting_, {})) Disk().remove(draft_for(epoch));
  kept_.clear();
  best_kept_ = 0;
  last_kept_ = std::min(last_kept_, std::max(reported(), 0));
  files_.clear();
}

void EpochReporter::report_up_to(int epoch, bool is_ahead) {
  while (!link_.is_over() && reported() < epoch) {
    const int next = reported() + 1;
    link_.give_cue(TrialLink::Cue::kReport);
    link_.report((*this)[next].metrics,
                 {.weights = waiting_.erase(next) > 0 ? draft_for(next) : Path(),
                  .is_ahead = is_ahead && !options_.can_pause});
  }
}

bool EpochReporter::must_end_script() const {
  return link_.is_over() && !(is_at_its_end() && count() == reported());
}

void EpochReporter::tell_what_was_seen() {
  if (!is_audited_) return;
  Json seen = Json::array();
  for (int epoch = 0; epoch <= std::min<int>(reported(), kMostValuesTold); ++epoch) {
    if (epoch > 0 && epoch <= count())
      seen.push_back({{"text", (*this)[epoch].text}, {"epoch", epoch}, {"files", files_[epoch]}});
    for (auto [each, end] = passed_over_.equal_range(epoch); each != end; ++each)
      seen.push_back({{"text", each->second.first}, {"why", each->second.second}});
  }
  link_.note({{kSeenNote, seen}});
}

}  // namespace rung
