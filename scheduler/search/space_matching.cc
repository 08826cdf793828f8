// From a configuration back to its point in a space.

#include <algorithm>

#include "base/dotted_names.h"
#include "base/text.h"
#include "scheduler/search/space.h"

namespace rung {

std::vector<Json> Space::parse_start_with(const Field& list) const {
  std::vector<Json> configs;
  for (const Field& config : list.elements()) {
    Point point(parameters_.size());
    match(root_, config, point);
    try {
      draw_allowed(0, point);
    } catch (const FieldError&) {
      config.fail("`require` forbids this configuration; change it, or remove it.");
    }
    configs.push_back(config.json());
  }
  return configs;
}

Point Space::locate(const Field& config) const {
  Point point(parameters_.size());
  if (rules_.empty()) {
    match(root_, config, point);
  } else {
    match(root_, Field(rules_.without_derived(config.json()), config.pointer()), point);
  }
  return point;
}

void Space::match(const Node& node, const Field& given, Point& point) const {
  switch (node.kind) {
    case Node::Kind::kConstant:
      if (given.json() == node.constant) return;
      given.expected(shortened(to_text(node.constant), 60) + ", as the space does not vary it");
    case Node::Kind::kNumber:
      point[node.parameter] = parameters_[node.parameter].read(given);
      return;
    case Node::Kind::kChoice:
      match_option(node, given, point);
      return;
    case Node::Kind::kMapping:
      for (const Field& member : given.members()) match_member(node, member.name(), member, point);
  }
}

// `a.b: 1` and `a: {b: 1}` are the same, however the space spells it.
void Space::match_member(const Node& mapping, const std::string& name, const Field& given,
                         Point& point) const {
  const auto exact = std::ranges::find(mapping.children, name, &Node::key);
  const bool spelt_flat =
      given.json().is_object() && std::ranges::any_of(mapping.children, [&](const Node& child) {
        return child.key.starts_with(name + '.');
      });
  if (spelt_flat && (exact == mapping.children.end() || exact->kind == Node::Kind::kMapping)) {
    for (const Field& member : given.members()) {
      match_member(mapping, name + '.' + member.name(), member, point);
    }
    return;
  }
  if (exact != mapping.children.end()) return match(*exact, given, point);
  std::vector<std::string_view> keys;
  for (const Node& child : mapping.children) {
    if (name.starts_with(child.key + '.')) {
      const Json nested = {{name.substr(child.key.size() + 1), given.json()}};
      return match(child, Field(nested, given.pointer(), name), point);
    }
    keys.push_back(child.key);
  }
  given.fail(fmt::format("'{}' is not in the space; {}", name,
                         keys.empty() ? "add it there." : suggestion(name, keys)));
}

void Space::match_option(const Node& choice, const Field& given, Point& point) const {
  std::vector<std::size_t> plausible;
  for (std::size_t i = 0; i < choice.children.size(); ++i) {
    if (!contradicts(choice.children[i], given.json())) plausible.push_back(i);
  }
  // A whole configuration of one option may also be part of a larger option's.
  std::ranges::stable_sort(plausible, {},
                           [&](std::size_t i) { return choice.children[i].children.size(); });

  for (const std::size_t option : plausible) {
    try {
      Point matched = point;
      matched[choice.parameter] = static_cast<double>(option);
      match(choice.children[option], given, matched);
      point = std::move(matched);
      return;
    } catch (const FieldError&) {
      if (plausible.size() == 1) throw;
    }
  }
  given.expected("one of the space's choices, " +
                 shortened(to_text(Json(parameters_[choice.parameter].choices)), 120));
}

bool Space::contradicts(const Node& option, const Json& given) {
  if (option.kind == Node::Kind::kConstant) return option.constant != given;
  if (option.kind != Node::Kind::kMapping) return false;
  return !given.is_object() || std::ranges::any_of(option.children, [&](const Node& member) {
    return member.kind == Node::Kind::kConstant && given.contains(member.key) &&
           given[member.key] != member.constant;
  });
}

Point Space::approximate(const Json& config) const {
  Point point(parameters_.size());
  approach(root_, config, point);
  return point;
}

void Space::approach(const Node& node, const Json& given, Point& point) const {
  if (node.kind == Node::Kind::kConstant) return;
  if (node.kind == Node::Kind::kMapping) {
    for (const Node& member : node.children) {
      if (const Json* value = find_dotted(given, member.key)) approach(member, *value, point);
    }
    return;
  }
  try {
    return match(node, Field(given), point);
  } catch (const FieldError&) {
    const Parameter& parameter = parameters_[node.parameter];
    if (node.kind == Node::Kind::kNumber && given.is_number()) {
      const double within = std::clamp(given.get<double>(), parameter.low, parameter.high);
      point[node.parameter] = parameter.at(parameter.position(within));
    }
  }
  for (std::size_t option = 0; option < node.children.size(); ++option) {
    if (contradicts(node.children[option], given)) continue;
    point[node.parameter] = static_cast<double>(option);
    return approach(node.children[option], given, point);
  }
}

Space::Place Space::place(const Json& config) const {
  try {  // The usual case, and much the quicker.
    Point point = locate(Field(config));
    bool is_whole = true;
    for (std::size_t i = 0; i < point.size(); ++i) is_whole &= point[i] || !applies(i, point);
    return {std::move(point), is_whole};
  } catch (const FieldError&) {
    return {approximate(config)};
  }
}

bool Space::is_exactly(const Point& point, const Json& config) const {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!point[i] && applies(i, point)) return false;
  }
  const Json ours = flattened(build(root_, point));
  const Json theirs = flattened(rules_.without_derived(config));
  for (const auto& [name, value] : ours.items()) {
    if (!theirs.contains(name) || theirs[name] != value) return false;
  }
  return ours.size() == theirs.size() && allows(point);
}

}  // namespace rung
