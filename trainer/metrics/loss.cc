#include "trainer/metrics/loss.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace rung {
namespace {

// Each class that occurs then weighs the same in all, and a row weighs 1 on average.
std::vector<float> balanced_weights(std::int64_t classes, const Subset& train) {
  std::vector<std::int64_t> rows(train.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<float> targets(rows.size());
  train.gather_targets(rows, targets.data());
  std::vector<double> counts(classes);
  for (const float target : targets) ++counts[std::lround(target)];
  const auto occurring = static_cast<double>(classes - std::ranges::count(counts, 0));
  std::vector<float> weights;
  weights.reserve(counts.size());
  for (const double count : counts) {
    weights.push_back(
        static_cast<float>(count > 0 ? static_cast<double>(train.size()) / occurring / count : 1));
  }
  return weights;
}

}  // namespace

LossSettings LossSettings::parse(const Field& loss) {
  const std::vector<std::string_view> names = {"cross_entropy", "bce", "mse", "mae", "huber"};
  const bool has_options = loss.json().is_object();
  const std::string name = (has_options ? loss.at("type") : loss).one_of(names);
  LossSettings settings{static_cast<Kind>(std::ranges::find(names, name) - names.begin())};
  if (!has_options) return settings;
  std::vector<std::string_view> keys = {"type"};
  if (settings.kind == Kind::kHuber) keys.emplace_back("delta");
  if (settings.task() != Task::kRegression) keys.emplace_back("class_weights");
  loss.allow_keys(keys);
  if (const auto delta = loss.find("delta")) {
    if (delta->number() <= 0) delta->expected("above 0");
    settings.delta = delta->number();
  }
  settings.class_weights = loss.find("class_weights");
  return settings;
}

Task LossSettings::task() const {
  if (kind == Kind::kCrossEntropy) return Task::kClasses;
  return kind == Kind::kBce ? Task::kBinary : Task::kRegression;
}

std::vector<float> LossSettings::weights_for(const Preprocessing& data, const Subset& train) const {
  if (!class_weights) return {};
  if (kind == Kind::kBce && data.output_size() > 1)
    class_weights->fail("class weights need a single target; remove them.");
  const std::int64_t classes = kind == Kind::kBce ? 2 : data.classes;
  if (class_weights->json() == "balanced") return balanced_weights(classes, train);
  if (!class_weights->json().is_object())
    class_weights->expected("balanced, or weights by label, as in {fraud: 10}");
  std::vector<std::string> labels(classes);
  for (std::int64_t i = 0; i < classes; ++i) labels[i] = data.class_name(i);
  std::vector<float> weights(classes, 1);
  for (const Field& entry : class_weights->members()) {
    const auto found = std::ranges::find(labels, entry.name());
    if (found == labels.end()) {
      entry.fail(fmt::format("there is no class '{}'; {}", entry.name(),
                             suggestion(entry.name(), {labels.begin(), labels.end()})));
    }
    weights[found - labels.begin()] = static_cast<float>(entry.number(0, 1e9));
  }
  return weights;
}

double LossSettings::unit(const Preprocessing& data) const {
  if (data.target_deviation.empty()) return 1;
  double sum = 0;
  for (const double scale : data.target_deviation)
    sum += kind == Kind::kMae ? scale : scale * scale;
  return sum / static_cast<double>(data.target_deviation.size());
}

}  // namespace rung
