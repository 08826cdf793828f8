#include "scheduler/search/plateaus.h"

#include <algorithm>
#include <cmath>

namespace rung {
namespace {

// Poor trials tie for another reason, as when none of them does better than chance.
constexpr std::size_t kMostTrialsExamined = 32;

// It gives up at `enough`.
double squared_distance(const Row& a, const Row& b, double enough) {
  double sum = 0;
  for (std::size_t axis = 0; axis < a.size() && sum < enough; ++axis) {
    sum += std::min(1.0, (a[axis] - b[axis]) * (a[axis] - b[axis]));
  }
  return std::min(sum, enough);
}

// Curves may begin alike and part later, as when all start at chance.
bool ends_alike(const History::Trial& trial, const History::Trial& other) {
  if (trial.results.empty()) return false;
  const auto& [epoch, result] = *trial.results.rbegin();
  const auto same = other.results.find(epoch);
  return same != other.results.end() && same->second.score.loss() == result.score.loss();
}

}  // namespace

Plateaus::Plateaus(const std::vector<const History::Trial*>& trials, const Evidence& evidence)
    : evidence_(evidence) {
  std::vector<std::size_t> good = evidence.order();
  good.resize(std::min(good.size() / 2, kMostTrialsExamined));
  for (const std::size_t index : good) {
    const History::Trial& trial = *trials[index];
    double nearest = HUGE_VAL;
    for (const History::Trial* other : trials) {
      if (other != &trial && ends_alike(trial, *other)) {
        nearest = squared_distance(trial.row, other->row, nearest);
      }
    }
    if (std::isfinite(nearest)) squared_width_ = std::max(squared_width_, nearest);
  }
}

Plateaus Plateaus::narrowed(double share) const {
  Plateaus narrower = *this;
  narrower.squared_width_ *= share * share;
  return narrower;
}

double Plateaus::overlap(const Row& row) const {
  if (!exist()) return 0;
  double nearest = squared_width_;
  for (const Evidence::Case& known : evidence_.cases) {
    nearest = squared_distance(row, known.row, nearest);
  }
  return 1 - nearest / squared_width_;
}

}  // namespace rung
