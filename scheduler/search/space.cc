#include "scheduler/search/space.h"

#include <algorithm>
#include <ranges>

#include "base/random.h"

namespace rung {
namespace {

constexpr std::int64_t kLargestGrid = 1'000'000'000;
constexpr std::size_t kMostProbes = 48;

}  // namespace

bool Space::applies(std::size_t parameter, const Point& point) const {
  const auto& condition = parameters_[parameter].condition;
  if (condition) return point[condition->parameter] == static_cast<double>(condition->option);
  return std::ranges::all_of(parameters_[parameter].gates, [&](const Parameter::Gate& gate) {
    return gate.admits(point[gate.parameter]);
  });
}

Space Space::with_gates(const std::vector<std::vector<Parameter::Gate>>& gates) const {
  Space gated = *this;
  for (std::size_t i = 0; i < gates.size(); ++i) gated.parameters_[i].gates = gates[i];
  return gated;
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

Json Space::config(const Point& point) const {
  Json config = build(root_, point);
  rules_.apply(config);
  return config;
}

Json Space::build(const Node& node, const Point& point) const {
  if (node.kind == Node::Kind::kConstant) return node.constant;
  if (node.kind == Node::Kind::kMapping) {
    Json mapping = Json::object();
    for (const Node& member : node.children) {
      const bool varies = member.kind == Node::Kind::kNumber || member.kind == Node::Kind::kChoice;
      if (!varies || point[member.parameter]) mapping[member.key] = build(member, point);
    }
    return mapping;
  }
  const double value = point[node.parameter].value();
  if (node.kind == Node::Kind::kChoice) {
    return build(node.children[static_cast<std::size_t>(value)], point);
  }
  if (parameters_[node.parameter].is_integer()) return static_cast<std::int64_t>(value);
  return value;
}

std::int64_t Space::grid_size() const {
  return allowed_ ? std::ssize(allowed_points()) : count(root_);
}

std::optional<std::int64_t> Space::size() const {
  const auto is_gated = [](const Parameter& parameter) { return !parameter.gates.empty(); };
  if (std::ranges::any_of(parameters_, is_gated)) return std::nullopt;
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
                     "the grid has over a billion configurations; use search: auto.");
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
  enumerate(root_, allowed_ ? allowed_points()[index % grid_size()] : index, point);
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
    if (!allows(point)) {
      point = size() ? grid_point(std::ssize(probes)) : draw_allowed(probes.size());
    }
    probes.push_back(config(point));
  }
  return probes;
}

}  // namespace rung
