#include "scheduler/search/encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rung {
namespace {

// A model cannot tell more steps than these from a continuum.
constexpr std::int64_t kMostStops = 256;

bool is_choice(const Parameter& parameter) { return parameter.kind == Parameter::Kind::kChoice; }

}  // namespace

Encoding::Encoding(const Space& space) : space_(space) {
  for (const Parameter& parameter : space.parameters()) {
    std::vector<Stop>& stops = stops_.emplace_back();
    unordered_.push_back(is_choice(parameter) &&
                         !std::ranges::all_of(parameter.choices, &Json::is_number));
    if (unordered_.back()) continue;
    if (is_choice(parameter)) {
      std::vector<std::size_t> options(parameter.choices.size());
      std::iota(options.begin(), options.end(), 0);
      std::ranges::stable_sort(options, {}, [&](std::size_t i) { return parameter.choices[i]; });
      const double width = 1 / static_cast<double>(options.size());
      for (const std::size_t option : options) {
        const double start = width * static_cast<double>(stops.size());
        stops.push_back({static_cast<double>(option), start + width / 2, start + width});
      }
    } else if (parameter.count() <= kMostStops) {
      for (std::int64_t i = 0; i < parameter.count(); ++i) {
        const double value = parameter.nth(i), middle = parameter.position(value);
        stops.push_back({value, middle, middle + parameter.width(value) / 2});
      }
    }
  }
}

Row Encoding::encode(const Point& point) const {
  Row row(unordered_.size());
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    const Parameter& parameter = space_.parameters()[axis];
    if (!point[axis]) {
      row[axis] = missing(axis);
    } else if (unordered_[axis]) {
      row[axis] = *point[axis];
    } else if (is_choice(parameter)) {
      row[axis] = std::ranges::find(stops_[axis], *point[axis], &Stop::value)->coordinate;
    } else {
      const double position = parameter.position(*point[axis]);
      row[axis] = std::isfinite(position) ? position : missing(axis);
    }
  }
  return row;
}

Point Encoding::decode(const Row& row) const {
  Point point(row.size());
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    point[axis] = value_at(axis, row);
  }
  return point;
}

std::optional<double> Encoding::value_at(std::size_t axis, const Row& row) const {
  if (!applies(axis, row)) return std::nullopt;
  if (unordered_[axis]) return row[axis];
  return stops_[axis].empty() ? space_.parameters()[axis].at(row[axis])
                              : stop_at(axis, row[axis]).value;
}

Row Encoding::draw(Random& random) const {
  Row row(unordered_.size());
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    row[axis] = applies(axis, row) ? draw(axis, random) : missing(axis);
  }
  return row;
}

Row Encoding::vary(const Row& row, double redraw, double step, Random& random) const {
  Row varied = row;
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    if (!applies(axis, varied)) {
      varied[axis] = missing(axis);
    } else if (!applies(axis, row) || row[axis] < 0 || random.uniform() < redraw) {
      varied[axis] = draw(axis, random);
    } else if (!unordered_[axis]) {
      // Mirrored at 0 and 1, so that steps do not pile up there.
      varied[axis] = snap(axis, std::abs(std::remainder(row[axis] + step * random.normal(), 2.0)));
    }
  }
  return varied;
}

Row Encoding::snap(Row row) const {
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    row[axis] = applies(axis, row) ? snap(axis, row[axis]) : missing(axis);
  }
  return row;
}

// An option that holds parameters is no number, so its choice's coordinate is its index.
bool Encoding::applies(std::size_t axis, const Row& row) const {
  const auto& condition = space_.parameters()[axis].condition;
  if (condition) return row[condition->parameter] == static_cast<double>(condition->option);
  return std::ranges::all_of(space_.parameters()[axis].gates, [&](const Parameter::Gate& gate) {
    return gate.admits(value_at(gate.parameter, row));
  });
}

double Encoding::missing(std::size_t axis) const { return unordered_[axis] ? -1 : 0.5; }

double Encoding::draw(std::size_t axis, Random& random) const {
  const Parameter& parameter = space_.parameters()[axis];
  if (!is_choice(parameter)) return snap(axis, random.uniform());
  const double option = parameter.at(random.uniform());
  if (unordered_[axis]) return option;
  return std::ranges::find(stops_[axis], option, &Stop::value)->coordinate;
}

double Encoding::snap(std::size_t axis, double coordinate) const {
  return stops_[axis].empty() ? coordinate : stop_at(axis, coordinate).coordinate;
}

const Encoding::Stop& Encoding::stop_at(std::size_t axis, double coordinate) const {
  const std::vector<Stop>& stops = stops_[axis];
  return *std::ranges::upper_bound(stops.begin(), stops.end() - 1, coordinate, {}, &Stop::end);
}

}  // namespace rung
