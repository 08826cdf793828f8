#include "scheduler/placement/memory_forecast.h"

#include <algorithm>
#include <span>

#include "base/dotted_names.h"
#include "base/lists.h"
#include "base/moments.h"

namespace rung {
namespace {

constexpr std::size_t kMostMeasurements = 128;
// Trials that differ by less are not worth telling apart.
constexpr std::int64_t kNotableDifference = 128 << 20;
// The share of the peaks' variance that a parameter must explain, to be heeded.
constexpr double kLeastExplained = 0.3;
constexpr int kTimesCrowdedBeforeAlone = 2;

Json value_of(const Json& config, const std::string& parameter) {
  const Json* value = find_dotted(config, parameter);
  return value != nullptr ? *value : Json();
}

}  // namespace

void MemoryForecast::on_measured(TrialId trial, const Json& config, std::int64_t first,
                                 std::int64_t peak) {
  std::int64_t& own = peaks_[trial];
  own = std::max(own, peak);
  if (first > 0 && peak - first > kNotableDifference) {
    growth_ = std::max(growth_, static_cast<double>(peak) / static_cast<double>(first));
  }
  if (recent_.size() == kMostMeasurements && !recent_.contains(trial))
    recent_.erase(recent_.begin());
  recent_[trial] = {config, own};
  smallest_ = largest_ = own;
  for (const auto& [other, measurement] : recent_) {
    smallest_ = std::min(smallest_, measurement.peak);
    largest_ = std::max(largest_, measurement.peak);
  }
  small_sides_.reset();
}

void MemoryForecast::on_crowded(TrialId trial, std::int64_t peak, std::int64_t room) {
  has_run_out_ = true;
  Shortage& shortage = shortages_[trial];
  shortage.wanted = std::max({2 * shortage.wanted, 2 * peak, room + room / 4});
  // Where nothing can be measured, no amount would keep the others away.
  shortage.times_crowded += shortage.wanted > 0 ? 1 : kTimesCrowdedBeforeAlone;
}

void MemoryForecast::isolate(TrialId trial) {
  shortages_[trial].times_crowded = kTimesCrowdedBeforeAlone;
}

void MemoryForecast::on_too_small(TrialId trial, std::int64_t least) {
  has_run_out_ = true;
  Shortage& shortage = shortages_[trial];
  shortage.least = std::max(shortage.least, least);
  shortage.wanted = std::max(shortage.wanted, 2 * least);
}

Need MemoryForecast::smallest_need() const {
  return has_measured() ? Need{smallest_, smallest_} : Need();
}

Need MemoryForecast::need_of(TrialId trial, const Json& config) const {
  Need need = smallest_need();
  if (const auto own = peaks_.find(trial); own != peaks_.end()) {
    need = {peak_to_come(own->second), own->second};
  } else if (has_measured()) {
    need.expected = expected_of_new(config);
  }
  if (const auto found = shortages_.find(trial); found != shortages_.end()) {
    const Shortage& shortage = found->second;
    need.expected = std::max(need.expected.value_or(most_seen_), shortage.wanted);
    need.least = std::max(need.least, shortage.least);
    need.alone = shortage.times_crowded >= kTimesCrowdedBeforeAlone;
  }
  return need;
}

std::int64_t MemoryForecast::peak_to_come(std::int64_t first) const {
  const double grown =
      std::min(growth_ * static_cast<double>(first), static_cast<double>(largest_));
  return std::max(first, static_cast<std::int64_t>(grown));
}

std::int64_t MemoryForecast::expected_of_new(const Json& config) const {
  if (largest_ - smallest_ < kNotableDifference) return largest_;
  if (!small_sides_) {
    std::set<std::string> parameters;
    for (const auto& [trial, measurement] : recent_) {
      const Json leaves = flattened(measurement.config);
      for (const auto& [name, value] : leaves.items()) parameters.insert(name);
    }
    small_sides_.emplace();
    for (const std::string& parameter : parameters) {
      if (auto side = small_side_of(parameter)) small_sides_->push_back(std::move(*side));
    }
  }
  // A parameter that explains the peaks by chance can only make this more careful.
  std::int64_t expected = small_sides_->empty() ? largest_ : 0;
  for (const SmallSide& side : *small_sides_) {
    expected = std::max(expected, side.holds(config) ? side.largest : largest_);
  }
  return expected;
}

bool MemoryForecast::SmallSide::holds(const Json& config) const {
  const Json value = value_of(config, parameter);
  if (!std::ranges::all_of(values, &Json::is_number)) return values.contains(value);
  return value.is_number() && *values.begin() <= value && value <= *values.rbegin();
}

// Splits the measurements in two by the parameter's value, where that explains the most.
std::optional<MemoryForecast::SmallSide> MemoryForecast::small_side_of(
    const std::string& parameter) const {
  struct Bin {
    Json value;
    Moments peaks;
    std::int64_t largest = 0;
  };
  std::map<Json, Bin> by_value;
  Moments all;
  for (const auto& [trial, measurement] : recent_) {
    const Json value = value_of(measurement.config, parameter);
    Bin& bin = by_value.try_emplace(value).first->second;
    bin.value = value;
    bin.peaks.add(static_cast<double>(measurement.peak));
    bin.largest = std::max(bin.largest, measurement.peak);
    all.add(static_cast<double>(measurement.peak));
  }
  std::vector<Bin> bins =
      transformed(by_value, [](auto& entry) { return std::move(entry.second); });
  if (!std::ranges::all_of(bins, &Json::is_number, &Bin::value)) {
    std::ranges::sort(bins, {}, [](const Bin& bin) { return bin.peaks.mean(); });
  }

  const auto count = static_cast<double>(all.count());
  double most_explained = kLeastExplained, before = 0, excess = 0;
  std::span<const Bin> small;
  for (std::size_t split = 1; split < bins.size(); ++split) {
    const Moments& peaks = bins[split - 1].peaks;
    before += static_cast<double>(peaks.count());
    excess += static_cast<double>(peaks.count()) * (peaks.mean() - all.mean()) / all.scale();
    const double explained = excess * excess / (before * (count - before));
    if (explained <= most_explained) continue;
    most_explained = explained;
    small = excess < 0 ? std::span(bins).first(split) : std::span(bins).subspan(split);
  }
  if (small.empty()) return std::nullopt;
  SmallSide side{parameter};
  for (const Bin& bin : small) {
    side.values.insert(bin.value);
    side.largest = std::max(side.largest, bin.largest);
  }
  return side;
}

}  // namespace rung
