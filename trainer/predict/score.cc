#include "trainer/predict/score.h"

#include <algorithm>
#include <cmath>

#include "trainer/metrics/metrics.h"
#include "trainer/predict/combine.h"

namespace rung {
namespace {

constexpr std::int64_t kMostKeptOutputs = 1 << 24;

// Bounded as PyTorch's BCELoss bounds it, for probabilities that round to 0.
double bounded_log(double probability) { return std::max(std::log(probability), -100.0); }

}  // namespace

Scores::Scores(const Preprocessing& preprocessing, const Ensemble& ensemble)
    : task_(preprocessing.task),
      outputs_(ensemble.output_size()),
      targets_(task_ == Task::kClasses ? 1 : outputs_),
      trials_(ensemble.trials()),
      keeps_rows_(!preprocessing.columns.empty()),
      members_(trials_.size()) {}

bool Scores::is_scorable(double target) const {
  if (task_ == Task::kRegression) return std::isfinite(target);
  if (task_ == Task::kBinary) return target >= 0 && target <= 1;
  return target >= 0 && target < static_cast<double>(outputs_) && target == std::floor(target);
}

void Scores::add_row(Sums& sums, const float* outputs, std::span<const double> target) const {
  if (keeps_rows_) sums.outputs.insert(sums.outputs.end(), outputs, outputs + outputs_);
  if (task_ == Task::kClasses) {
    const auto truth = static_cast<std::int64_t>(target[0]);
    sums.loss -= bounded_log(outputs[truth]);
    sums.hits += likeliest_class(task_, {outputs, outputs + outputs_}) == truth ? 1 : 0;
    return;
  }
  for (std::int64_t i = 0; i < outputs_; ++i) {
    const double output = outputs[i];
    if (task_ == Task::kRegression) {
      sums.loss += (output - target[i]) * (output - target[i]);
    } else {
      sums.loss -= target[i] * bounded_log(output) + (1 - target[i]) * bounded_log(1 - output);
      sums.hits += (output > 0.5) == (target[i] > 0.5) ? 1 : 0;
    }
  }
}

void Scores::add(const Prediction& prediction, std::span<const double> targets) {
  if (std::ssize(targets) != prediction.rows * targets_) return;
  for (std::int64_t row = 0; row < prediction.rows; ++row) {
    const std::span target = targets.subspan(row * targets_, targets_);
    if (!std::ranges::all_of(target, [&](double value) { return is_scorable(value); })) continue;
    ++rows_;
    keeps_rows_ &= rows_ * outputs_ * (std::ssize(members_) + 1) <= kMostKeptOutputs;
    if (keeps_rows_) kept_targets_.insert(kept_targets_.end(), target.begin(), target.end());
    add_row(ensemble_, &prediction.mean[row * outputs_], target);
    for (std::int64_t i = 0; i < std::ssize(members_); ++i) {
      add_row(members_[i], &prediction.members[(i * prediction.rows + row) * outputs_], target);
    }
  }
}

Json Scores::means_of(const Sums& sums) const {
  const auto count = static_cast<double>(rows_ * targets_);
  Json means;
  means["loss"] = number_to_json(sums.loss / count);
  if (task_ != Task::kRegression) means["accuracy"] = sums.hits / count;
  if (!keeps_rows_) return means;
  for (const auto& [name, value] : overall_metrics(task_, outputs_, sums.outputs, kept_targets_))
    means[name] = number_to_json(value);
  return means;
}

Json Scores::to_json() const {
  Json json;
  json["rows"] = rows_;
  if (rows_ == 0) return json;
  json["ensemble"] = means_of(ensemble_);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Json member;
    member["trial"] = trials_[i];
    member.update(means_of(members_[i]));
    json["members"].push_back(std::move(member));
  }
  return json;
}

}  // namespace rung
