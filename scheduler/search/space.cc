#include "scheduler/search/space.h"

#include <algorithm>
#include <ranges>

#include "base/random.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr std::int64_t kLargestGrid = 1'000'000'000;
constexpr std::size_t kMostProbes = 48;

}  // namespace

bool Space::applies(std::size_t parameter, const Point& point) const {
  const auto& condition = parameters_[parameter].condition;
  return !condition || point[condition->parameter] == static_cast<double>(condition->option);
}

Point Space::draw(std::uint64_t seed, Point point) const {
  point.resize(parameters_.size());
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (point[i] || !applies(i, point)) continue;
    std::uint64_t own_seed = mix_seed(seed, parameters_[i].name);
    // In {choice: [0, {uniform: ...}]}, both have one name and must not share a draw.
    for (auto above = parameters_[i].condition; above;
         above = parameters_[above->parameter].condition) {
      own_seed = mix_seed(own_seed, parameters_[above->parameter].name);
    }
    point[i] = parameters_[i].at(Random(own_seed).uniform());
  }
  return point;
}

Json Space::config(const Point& point) const { return build(root_, point); }

Json Space::build(const Node& node, const Point& point) const {
  if (node.kind == Node::Kind::kConstant) return node.constant;
  if (node.kind == Node::Kind::kMapping) {
    Json mapping = Json::object();
    for (const Node& member : node.children) mapping[member.key] = build(member, point);
    return mapping;
  }
  const double value = point[node.parameter].value();
  if (node.kind == Node::Kind::kChoice) {
    return build(node.children[static_cast<std::size_t>(value)], point);
  }
  if (parameters_[node.parameter].is_integer()) return static_cast<std::int64_t>(value);
  return value;
}

std::int64_t Space::grid_size() const { return count(root_); }

std::optional<std::int64_t> Space::size() const {
  try {
    return grid_size();
  } catch (const FieldError&) {
    return std::nullopt;
  }
}

std::int64_t Space::count(const Node& node) const {
  const auto require_small = [&](std::int64_t size) {
    if (size <= kLargestGrid) return size;
    throw FieldError(parameters_.front().pointer,
                     "the grid has over a billion configurations; use search: random or tpe.");
  };
  if (node.kind == Node::Kind::kNumber) {
    const Parameter& parameter = parameters_[node.parameter];
    if (parameter.count() > 0) return require_small(parameter.count());
    throw FieldError(parameter.pointer,
                     fmt::format("a grid cannot list every value of {}; give it a step, make it a "
                                 "choice, or use search: random.",
                                 parameter.name));
  }
  const bool alternatives = node.kind == Node::Kind::kChoice;
  std::int64_t size = alternatives ? 0 : 1;
  for (const Node& child : node.children) {
    size = require_small(alternatives ? size + count(child) : size * count(child));
  }
  return size;
}

Point Space::grid_point(std::int64_t index) const {
  Point point(parameters_.size());
  enumerate(root_, index, point);
  return point;
}

void Space::enumerate(const Node& node, std::int64_t index, Point& point) const {
  if (node.kind == Node::Kind::kNumber) {
    point[node.parameter] = parameters_[node.parameter].nth(index);
  } else if (node.kind == Node::Kind::kChoice) {
    std::size_t option = 0;
    while (index >= count(node.children[option])) index -= count(node.children[option++]);
    point[node.parameter] = static_cast<double>(option);
    enumerate(node.children[option], index, point);
  } else {
    for (const Node& member : std::views::reverse(node.children)) {
      const std::int64_t size = count(member);
      enumerate(member, index % size, point);
      index /= size;
    }
  }
}

std::vector<Json> Space::probes() const {
  std::vector<Json> probes;
  // Each parameter cycles through its options or ends, moving on only in the probes that use it.
  std::vector<std::size_t> uses(parameters_.size());
  bool covered = false;
  while (!covered && probes.size() < kMostProbes) {
    Point point(parameters_.size());
    covered = true;
    for (std::size_t i = 0; i < point.size(); ++i) {
      const Parameter& parameter = parameters_[i];
      const bool is_choice = parameter.kind == Parameter::Kind::kChoice;
      const std::size_t cycle = is_choice ? parameter.choices.size() : 2;
      if (applies(i, point)) {
        const std::size_t turn = uses[i]++ % cycle;
        const double end = turn == 0 ? parameter.low : parameter.high;
        point[i] = is_choice ? static_cast<double>(turn) : end;
      }
      covered = covered && uses[i] >= cycle;
    }
    probes.push_back(config(point));
  }
  return probes;
}

std::vector<Json> Space::parse_start_with(const Field& list) const {
  std::vector<Json> configs;
  for (const Field& config : list.elements()) {
    locate(config);
    configs.push_back(config.json());
  }
  return configs;
}

Point Space::locate(const Field& config) const {
  Point point(parameters_.size());
  match(root_, config, point);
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
  const Json& value = given.json();
  const auto contradicts = [&](const Node& member) {
    return member.kind == Node::Kind::kConstant && value.contains(member.key) &&
           value[member.key] != member.constant;
  };
  std::vector<std::size_t> plausible;
  for (std::size_t i = 0; i < choice.children.size(); ++i) {
    const Node& option = choice.children[i];
    if (option.kind == Node::Kind::kConstant && option.constant != value) continue;
    if (option.kind == Node::Kind::kMapping &&
        (!value.is_object() || std::ranges::any_of(option.children, contradicts))) {
      continue;
    }
    plausible.push_back(i);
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

}  // namespace rung
