#include "deploy/onnx/features.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/lists.h"
#include "data/datasets/encoder.h"

namespace rung::onnx {
namespace {

const Attributes& along_rows() {
  static const Attributes axis = {{"axis", std::int64_t{1}}};
  return axis;
}

// The features of one kind are computed side by side, as one matrix.
struct FeatureNodes {
  Graph& graph;
  std::vector<Feature> features;

  template <typename Get>
  Value each(Get get) const {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return graph.floats(transformed(features, [&](const Feature& feature) {
      return static_cast<float>(std::clamp(std::invoke(get, feature), -kLargest, kLargest));
    }));
  }

  Value columns_of(const Value& matrix) const {
    Integers columns;
    for (const Feature& feature : features)
      columns.push_back(static_cast<std::int64_t>(feature.column));
    return graph.node("Gather", {matrix, graph.integers(columns)}, along_rows());
  }

  Value as_number(const Value& truth) const {
    return graph.node("Cast", {truth}, {{"to", kFloat}});
  }

  Value line(const Value& x) const {
    // An offset may need more digits than float32 has, so it is taken off in two parts.
    const auto remainder = [](const Feature& of) {
      return of.offset - static_cast<float>(of.offset);
    };
    const Value near = graph.node("Sub", {x, each(&Feature::offset)});
    const Value shifted = graph.node("Sub", {near, each(remainder)});
    const Value scaled = graph.node("Div", {shifted, each(&Feature::scale)});
    const Value above = graph.node("Max", {scaled, each(&Feature::low)});
    return graph.node("Min", {above, each(&Feature::high)});
  }

  Value wave(const Value& x) const {
    const Value period = each(&Feature::period);
    const Value turns = graph.node("Floor", {graph.node("Div", {x, period})});
    const Value place = graph.node("Sub", {x, graph.node("Mul", {turns, period})});
    const Value angle = graph.node("Mul", {place, each(&Feature::scale)});
    return graph.node("Sin", {graph.node("Add", {angle, each(&Feature::offset)})});
  }

  Value flag(const Value& x) const {
    const Value below = graph.node("Less", {x, each(&Feature::low)});
    const Value above = graph.node("Greater", {x, each(&Feature::high)});
    const Value outside = graph.node("Or", {below, above});
    return as_number(graph.node("Or", {graph.node("IsNaN", {x}), outside}));
  }

  Value compute(const Value& raw, const Value& filled) const {
    switch (features.front().kind) {
      case Feature::Kind::kValue:
      case Feature::Kind::kRamp:
        return line(columns_of(filled));
      case Feature::Kind::kCategory:
        return as_number(graph.node("Equal", {columns_of(filled), each(&Feature::offset)}));
      case Feature::Kind::kWave:
        return wave(columns_of(filled));
      case Feature::Kind::kFlag:
        break;
    }
    return flag(columns_of(raw));
  }
};

}  // namespace

Value add_features(Graph& graph, const Preprocessing& preprocessing, const Value& raw) {
  if (preprocessing.byte_divisor != 1)
    return graph.node("Div", {raw, graph.scalar(preprocessing.byte_divisor)});
  const std::vector<Feature> features = features_of(preprocessing);
  if (features.empty()) return raw;
  const Value fill = graph.floats({preprocessing.fill.begin(), preprocessing.fill.end()});
  const Value filled = graph.node("Where", {graph.node("IsNaN", {raw}), fill, raw});

  std::map<Feature::Kind, std::vector<std::size_t>> kinds;
  for (std::size_t i = 0; i < features.size(); ++i) kinds[features[i].kind].push_back(i);
  std::vector<Value> parts;
  Integers places(features.size());
  std::int64_t next = 0;
  for (const auto& [kind, members] : kinds) {
    FeatureNodes nodes{graph};
    for (const std::size_t index : members) {
      nodes.features.push_back(features[index]);
      places[index] = next++;
    }
    parts.push_back(nodes.compute(raw, filled));
  }
  if (parts.size() == 1) return parts.front();
  const Value by_kind = graph.node("Concat", parts, along_rows());
  return graph.node("Gather", {by_kind, graph.integers(places)}, along_rows());
}

}  // namespace rung::onnx
