#include "scheduler/search/gates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rung {
namespace {

constexpr std::size_t kMostGates = 3;

using Points = std::vector<const Point*>;

// The narrowest that admits all of `with`, but that a number's ends lie halfway to the nearest of
// `without`. Nothing if one of `with` lacks the value.
std::optional<Parameter::Gate> gate_on(const Space& space, std::size_t index, const Points& with,
                                       const Points& without) {
  std::set<double> values;
  for (const Point* point : with) {
    if (!(*point)[index]) return std::nullopt;
    values.insert(*(*point)[index]);
  }
  Parameter::Gate gate{.parameter = index};
  if (space.parameters()[index].kind == Parameter::Kind::kChoice) {
    gate.options = std::move(values);
    return gate;
  }
  const double least = *values.begin(), greatest = *values.rbegin();
  for (const Point* point : without) {
    const double value = (*point)[index].value_or(least);
    if (value < least) gate.low = std::max(gate.low, std::midpoint(value, least));
    if (value > greatest) gate.high = std::min(gate.high, std::midpoint(value, greatest));
  }
  return gate;
}

}  // namespace

std::optional<std::vector<Parameter::Gate>> find_gates(const Space& space, std::size_t parameter,
                                                       const std::vector<Point>& points) {
  Points with, without;
  for (const Point& point : points) (point[parameter] ? with : without).push_back(&point);
  std::vector<Parameter::Gate> gates;
  while (!with.empty() && !without.empty()) {
    // Among a few trials a wide range often fits by chance, so ties go to the fewest values.
    std::pair<std::ptrdiff_t, double> most;
    std::optional<Parameter::Gate> best;
    for (std::size_t index = 0; index < parameter; ++index) {
      auto gate = gate_on(space, index, with, without);
      if (!gate) continue;
      const auto is_shut_out = [&](const Point* point) { return !gate->admits((*point)[index]); };
      const auto count = static_cast<double>(space.parameters()[index].count());
      const std::pair merit(std::ranges::count_if(without, is_shut_out), count > 0 ? 1 / count : 0);
      if (merit.first == 0 || merit <= most) continue;
      most = merit;
      best = std::move(gate);
    }
    if (!best || gates.size() == kMostGates) return std::nullopt;
    std::erase_if(without,
                  [&](const Point* point) { return !best->admits((*point)[best->parameter]); });
    gates.push_back(std::move(*best));
  }
  return gates;
}

}  // namespace rung
