#include "scheduler/search/mutation.h"

#include <algorithm>

#include "base/random.h"
#include "scheduler/search/space.h"

namespace rung {
namespace {

constexpr int kMostMutations = 200;

// A choice moves to the next option, and so does a number that the factor would leave in place.
double scaled(const Parameter& parameter, double value, double factor) {
  if (parameter.kind == Parameter::Kind::kChoice) {
    const double last = static_cast<double>(parameter.choices.size()) - 1;
    return std::clamp(value + (factor < 1 ? -1 : 1), 0.0, last);
  }
  const auto nearest = [&](double wanted) {
    const double within = std::clamp(wanted, parameter.low, parameter.high);
    return parameter.count() == 0 ? within : parameter.at(parameter.position(within));
  };
  const double moved = nearest(value * factor);
  return moved != value ? moved : nearest(value + (factor < 1 ? -parameter.step : parameter.step));
}

}  // namespace

bool Mutation::covers(const Parameter& parameter) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return (parameter.name + '.').starts_with(name + '.');
  });
}

Json Mutation::apply(const Space& space, const Json& parent, std::uint64_t seed) const {
  const Point inherited = space.approximate(parent);
  Random random(seed);
  for (int tried = 0; tried < kMostMutations; ++tried) {
    Point point = inherited;
    for (std::size_t i = 0; i < point.size(); ++i) {
      const Parameter& parameter = space.parameters()[i];
      std::optional<double>& value = point[i];
      if (!space.applies(i, point)) value.reset();
      if (!value || !covers(parameter)) continue;
      value = random.uniform() < resample
                  ? parameter.at(random.uniform())
                  : scaled(parameter, *value, factors[random.below(factors.size())]);
    }
    point = space.draw(random.next(), point);
    if (point != inherited && space.allows(point)) return space.config(point);
  }
  return parent;
}

}  // namespace rung
