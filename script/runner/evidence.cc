#include "script/runner/evidence.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace rung {
namespace {

using Source = Shown::Source;

bool is_printed(Source source) { return source == Source::kLine || source == Source::kBar; }

}  // namespace

bool Evidence::admits(Source source) const {
  if (source == source_ || (is_printed(source) && is_printed(source_))) return true;
  if (weights_.empty()) return true;
  return weights_.size() == 1 && is_open_ && source != Source::kFile &&
         source_ != Source::kFramework;
}

std::optional<std::string_view> Evidence::reason_to_replace(const Shown& shown,
                                                            const Provenance& origin) const {
  if (shown.source == Source::kFramework) {
    if (source_ == Source::kFramework) return std::nullopt;
    return "the framework gave the value itself";
  }
  if (is_running_ || source_ == Source::kBar) return "the evaluation had not ended";
  if (latest_.is_of_training && origin.is_known && !origin.is_of_training && !of_training_)
    return "it is of training, and one of an evaluation followed";
  return std::nullopt;
}

Evidence::Ruling Evidence::on_value(const Shown& shown, const Provenance& origin) {
  using enum Ruling::Kind;
  was_latest_taken_ = false;
  if (origin.steps == 0)
    return {kNone, weights_.empty() ? "nothing had been trained" : "it repeats an earlier value"};
  if (shown.counts_batches && origin.is_of_training && !of_training_)
    return {kNone, "it is the mean of some training batches"};
  const std::size_t weights = std::hash<std::string>()(fmt::format("{}", origin.marks));
  Ruling ruling{kNewEpoch};
  if (origin.steps <= latest_.steps) {
    const auto why =
        is_open_ && origin.steps == latest_.steps ? reason_to_replace(shown, origin) : std::nullopt;
    if (!why) return {kNone, "nothing had been trained since the last epoch"};
    ruling = {kReplaces, *why};
    weights_.pop_back();
  } else if (!origin.marks.empty() && std::ranges::count(weights_, weights) > 0 &&
             weights_.back() != weights) {
    return {kNone, "an earlier epoch's weights had been loaded again"};
  }
  weights_.push_back(weights);
  source_ = shown.source;
  latest_ = origin;
  is_open_ = was_latest_taken_ = true;
  is_running_ = false;
  return ruling;
}

}  // namespace rung
