#include "scheduler/search/parzen.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace rung {
namespace {

// Kernels are mirrored at 0 and 1, so that none loses mass over the edge.
double mirrored(double position) { return std::abs(std::remainder(position, 2.0)); }

}  // namespace

Positions positions_of(const Space& space, const Point& point) {
  Positions positions = point;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Parameter& parameter = space.parameters()[i];
    if (point[i] && parameter.kind != Parameter::Kind::kChoice) {
      positions[i] = parameter.position(*point[i]);
    }
  }
  return positions;
}

ParzenDensity::ParzenDensity(const Space& space, std::vector<Kernel> kernels,
                             std::vector<double> spreads)
    : space_(space), kernels_(std::move(kernels)), spreads_(std::move(spreads)) {
  for (const Kernel& kernel : kernels_) total_weight_ += kernel.weight;
}

const Positions* ParzenDensity::pick_centre(Random& random) const {
  double remaining = random.uniform() * total_weight_;
  for (const Kernel& kernel : kernels_) {
    remaining -= kernel.weight;
    if (remaining < 0) return kernel.centre;
  }
  return nullptr;
}

Point ParzenDensity::sample(Random& random) const {
  const Positions* centre = pick_centre(random);
  Point point(spreads_.size());
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!space_.applies(i, point)) continue;
    const Parameter& parameter = space_.parameters()[i];
    const bool is_choice = parameter.kind == Parameter::Kind::kChoice;
    if (centre == nullptr || !(*centre)[i] || (is_choice && random.uniform() < spreads_[i])) {
      point[i] = parameter.at(random.uniform());
    } else if (is_choice) {
      point[i] = (*centre)[i];
    } else {
      point[i] = parameter.at(mirrored(*(*centre)[i] + spreads_[i] * random.normal()));
    }
  }
  return point;
}

double ParzenDensity::log_density(const Positions& positions) const {
  // One term per kernel, and a last for random search. Logarithms, as products would underflow.
  std::vector<double> terms(kernels_.size() + 1);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (!positions[i]) continue;
    const auto add = [&](const auto& log_kernel) {
      for (std::size_t k = 0; k < kernels_.size(); ++k) {
        if (const auto& centre = (*kernels_[k].centre)[i]) terms[k] += log_kernel(*centre);
      }
    };
    const double here = *positions[i];
    const double spread = spreads_[i];
    const Parameter& parameter = space_.parameters()[i];
    if (parameter.kind == Parameter::Kind::kChoice) {
      const double rarity = parameter.probabilities.empty()
                                ? static_cast<double>(parameter.count())
                                : 1 / parameter.probabilities[static_cast<std::size_t>(here)];
      const double same = std::log(spread + (1 - spread) * rarity);
      const double other = std::log(spread);
      add([&](double centre) { return centre == here ? same : other; });
    } else {
      // The mirror images are left out: they scale any two densities alike near an edge.
      const double peak = -std::log(spread * std::sqrt(2 * std::numbers::pi));
      const double curvature = 0.5 / (spread * spread);
      add([&](double centre) { return peak - curvature * (here - centre) * (here - centre); });
    }
  }
  const double largest = std::ranges::max(terms);
  double sum = std::exp(terms.back() - largest);
  for (std::size_t k = 0; k < kernels_.size(); ++k) {
    sum += kernels_[k].weight * std::exp(terms[k] - largest);
  }
  return largest + std::log(sum / total_weight_);
}

}  // namespace rung
