#include "trainer/metrics/metrics.h"

#include <algorithm>
#include <cmath>

namespace rung {
namespace {

class DefinedMean {
 public:
  void add(double value) {
    if (std::isnan(value)) return;
    sum_ += value;
    ++count_;
  }
  double value() const { return count_ > 0 ? sum_ / count_ : NAN; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

// The chance that a positive row outscores a negative one, with a tie counting half.
double area_under_curve(std::vector<float>& positives, std::span<const float> negatives) {
  if (positives.empty() || negatives.empty()) return NAN;
  std::ranges::sort(positives);
  double outscored = 0;
  for (const float score : negatives) {
    // A binary search without branches, which would all be mispredicted.
    const float* first = positives.data();
    for (std::size_t size = positives.size(); size > 1; size -= size / 2)
      first += first[size / 2] < score ? size / 2 : 0;
    first += *first < score ? 1 : 0;
    const float* end = positives.data() + positives.size();
    const float* last =
        first != end && *first == score ? std::upper_bound(first, end, score) : first;
    outscored += static_cast<double>(end - last) + 0.5 * static_cast<double>(last - first);
  }
  return outscored / static_cast<double>(positives.size()) / static_cast<double>(negatives.size());
}

std::map<std::string, double> classification_metrics(Task task, std::int64_t width,
                                                     std::span<const float> outputs,
                                                     std::span<const float> targets) {
  const std::int64_t rows = std::ssize(outputs) / width;
  const bool one_of_many = task == Task::kClasses;
  std::vector<std::int64_t> guesses;
  for (std::int64_t row = 0; one_of_many && row < rows; ++row) {
    const std::span scores = outputs.subspan(row * width, width);
    guesses.push_back(std::ranges::max_element(scores) - scores.begin());
  }
  DefinedMean auc;
  DefinedMean f1;
  std::vector<float> positives;
  std::vector<float> negatives;
  for (std::int64_t label = one_of_many && width == 2 ? 1 : 0; label < width; ++label) {
    positives.clear();
    negatives.clear();
    double guessed = 0;
    double hits = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      const float score = outputs[row * width + label];
      const bool is_true = one_of_many ? targets[row] == static_cast<float>(label)
                                       : targets[row * width + label] > 0.5;
      const bool is_guessed = one_of_many ? guesses[row] == label : score > 0.5;
      (is_true ? positives : negatives).push_back(score);
      guessed += is_guessed ? 1 : 0;
      hits += is_guessed && is_true ? 1 : 0;
    }
    auc.add(area_under_curve(positives, negatives));
    // One of many classes that neither occurs nor is guessed is left out of the mean.
    const double occurrences = guessed + static_cast<double>(positives.size());
    if (occurrences > 0 || !one_of_many || width == 2)
      f1.add(2 * hits / std::max(occurrences, 1.0));
  }
  return {{"auc", auc.value()}, {"f1", f1.value()}};
}

std::map<std::string, double> regression_metrics(std::int64_t width, std::span<const float> outputs,
                                                 std::span<const float> targets) {
  const auto rows = static_cast<double>(outputs.size()) / static_cast<double>(width);
  DefinedMean mae;
  DefinedMean rmse;
  DefinedMean r2;
  for (std::int64_t first = 0; first < width; ++first) {
    double total = 0;
    for (std::int64_t i = first; i < std::ssize(targets); i += width) total += targets[i];
    double absolute = 0;
    double squared = 0;
    double spread = 0;
    for (std::int64_t i = first; i < std::ssize(targets); i += width) {
      const double error = static_cast<double>(outputs[i]) - targets[i];
      absolute += std::abs(error);
      squared += error * error;
      spread += std::pow(targets[i] - total / rows, 2);
    }
    mae.add(absolute / rows);
    rmse.add(std::sqrt(squared / rows));
    if (rows > 1) r2.add(spread > 0 ? 1 - squared / spread : squared == 0 ? 1 : 0);
  }
  return {{"mae", mae.value()}, {"rmse", rmse.value()}, {"r2", r2.value()}};
}

}  // namespace

std::vector<std::string> overall_metric_names(Task task) {
  if (task == Task::kRegression) return {"mae", "rmse", "r2"};
  return {"auc", "f1"};
}

std::map<std::string, double> overall_metrics(Task task, std::int64_t width,
                                              std::span<const float> outputs,
                                              std::span<const float> targets) {
  if (std::ranges::any_of(outputs, [](float value) { return std::isnan(value); })) {
    std::map<std::string, double> diverged;
    for (const std::string& name : overall_metric_names(task)) diverged[name] = NAN;
    return diverged;
  }
  return task == Task::kRegression ? regression_metrics(width, outputs, targets)
                                   : classification_metrics(task, width, outputs, targets);
}

}  // namespace rung
