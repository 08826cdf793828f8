#include "storage/checkpoints/ranker.h"

#include <cmath>

namespace rung {

std::optional<double> Ranker::loss(const Metrics& metrics) const {
  const auto found = metrics.find(objective_.metric);
  return found == metrics.end() ? std::nullopt : loss(found->second);
}

std::optional<double> Ranker::loss(double value) const {
  if (!std::isfinite(value)) return std::nullopt;
  return objective_.mode == Mode::kMin ? value : -value;
}

}  // namespace rung
