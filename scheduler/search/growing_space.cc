#include "scheduler/search/growing_space.h"

#include <algorithm>
#include <ranges>

#include "base/dotted_names.h"
#include "base/lists.h"
#include "base/random.h"
#include "scheduler/search/gates.h"

namespace rung {
namespace {

// A user who edits a range has a few, one after the other. More than that, or one that comes back,
// depends on other values.
constexpr std::size_t kMostEdits = 3;
constexpr std::size_t kMostOptions = 1000;
constexpr double kMargin = 1e-5;

bool is_choice(const Json& distribution) { return distribution.contains("choice"); }

Json value_of(const Parameter& parameter, double value) {
  if (parameter.kind == Parameter::Kind::kChoice)
    return parameter.choices[static_cast<std::size_t>(value)];
  return parameter.is_integer() ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

double position_of(const Parameter& range, double value) {
  return std::clamp(range.position(std::clamp(value, range.low, range.high)), 0.0, 1.0);
}

}  // namespace

GrowingSpace::GrowingSpace(const Space& declared)
    : declared_(declared), declared_names_(declared.names()), space_(declared) {}

bool GrowingSpace::widen(Axis& axis, const Json& distribution) {
  std::vector<Json>& known = axis.distributions;
  if (known.empty()) {
    known.push_back(distribution);
    return true;
  }
  if (known.back() == distribution || axis.is_relative) return false;
  if (is_choice(known.back()) != is_choice(distribution)) return false;  // It keeps its first kind.
  if (is_choice(distribution)) {
    Json& options = known.back()["choice"];
    const std::size_t before = options.size();
    for (const Json& option : distribution["choice"]) {
      if (options.size() < kMostOptions && std::ranges::count(options, option) == 0)
        options.push_back(option);
    }
    return options.size() > before;
  }
  axis.is_relative = known.size() == kMostEdits || std::ranges::count(known, distribution) > 0;
  known.push_back(distribution);
  return true;
}

bool GrowingSpace::learn(std::int64_t key, const Example& example, bool is_whole) {
  bool has_changed = false;
  for (const auto& [name, distribution] : example.distributions.items()) {
    const bool is_full = declared_.parameters().size() + names_.size() == Space::kMostParameters;
    if (declares(name) || (is_full && !axes_.contains(name))) continue;
    if (!axes_.contains(name)) names_.push_back(name);
    has_changed |= widen(axes_[name], distribution);
  }
  if (is_whole) examples_.insert_or_assign(key, example);
  has_changed = has_changed || (is_whole && contradicts_gates(example));
  if (has_changed) rebuild();
  return has_changed;
}

bool GrowingSpace::contradicts_gates(const Example& example) const {
  const Point point = space_.approximate(view(example));
  for (std::size_t i = declared_.parameters().size(); i < point.size(); ++i) {
    if (axes_.at(space_.parameters()[i].name).is_erratic) continue;
    if (point[i].has_value() != space_.applies(i, point)) return true;
  }
  return false;
}

void GrowingSpace::rebuild() {
  Json section = Json::object();
  for (const std::string& name : names_) {
    const Axis& axis = axes_.at(name);
    section[name] = axis.is_relative ? Json{{"uniform", {0, 1}}} : axis.distributions.back();
  }
  const Space ungated = declared_.with_parameters(Field(section));
  const std::vector<Point> points =
      transformed(std::views::values(examples_),
                  [&](const Example& example) { return ungated.approximate(view(example)); });
  std::vector<std::vector<Parameter::Gate>> gates(declared_.parameters().size());
  for (const std::string& name : names_) {
    auto found = find_gates(ungated, gates.size(), points);
    axes_.at(name).is_erratic = !found;
    gates.push_back(std::move(found).value_or(std::vector<Parameter::Gate>()));
  }
  space_ = ungated.with_gates(gates);
}

Json GrowingSpace::view(const Example& example, const Json& plan) const {
  Json config = example.config;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const std::string& name = names_[i];
    const bool is_relative = axes_.at(name).is_relative;
    const auto asked = example.distributions.find(name);
    if (asked != example.distributions.end()) {
      if (!is_relative || !config[name].is_number() || is_choice(*asked)) continue;
      config[name] = position_of(parse_asked(name, *asked), config[name]);
    } else if (plan.contains(name)) {
      config[name] = planned_value(space_.parameters()[declared_.parameters().size() + i], plan, 0);
    } else if (is_relative || !example.distributions.empty()) {
      erase_dotted(config, name);  // The user gave a value, which the trial had no use for.
    }
  }
  return config;
}

Json GrowingSpace::take_plan(Json& config) const {
  Json plan = Json::object();
  for (const Parameter& parameter :
       space_.parameters() | std::views::drop(declared_.parameters().size())) {
    const auto value = config.find(parameter.name);
    if (value == config.end()) continue;
    plan[parameter.name] = parameter.kind == Parameter::Kind::kChoice
                               ? Json::array({*value})
                               : Json(position_of(parameter, *value));
    config.erase(value);
  }
  return plan;
}

Parameter parse_asked(const std::string& name, const Json& distribution) {
  const Json section = {{name, distribution}};
  const Space space = Space::parse(Field(section));
  const std::vector<Parameter>& found = space.parameters();
  if (found.size() != 1 || found[0].name != name ||
      std::ranges::any_of(found[0].choices, &Json::is_object)) {
    Field(section).members().at(0).expected(
        "one range, or one choice among values that are no mappings");
  }
  return found[0];
}

Json planned_value(const Parameter& parameter, const Json& plan, std::uint64_t seed) {
  double position = Random(mix_seed(seed, parameter.name)).uniform();
  const Json planned = plan.value(parameter.name, Json());
  if (planned.is_number()) position = planned;
  if (planned.is_array()) {
    const Json& value = planned.at(0);
    const bool is_asked_alike = planned.size() > 1 && planned[1] == parameter.written;
    if (is_asked_alike || std::ranges::count(parameter.choices, value) > 0) return value;
    if (parameter.kind != Parameter::Kind::kChoice && value.is_number()) {
      position = position_of(parameter, value);
      if (parameter.count() == 0 && parameter.low <= value && value <= parameter.high) return value;
    }
  }
  // Programs count on never being given a continuous range's ends, as in a rate from 0 to 1.
  if (parameter.count() == 0) position = std::clamp(position, kMargin, 1 - kMargin);
  return value_of(parameter, parameter.at(position));
}

}  // namespace rung
