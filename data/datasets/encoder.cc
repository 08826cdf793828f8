#include "data/datasets/encoder.h"

#include <algorithm>
#include <numbers>

namespace rung {
namespace {

// Three waves are enough to tell all the days of a week apart.
constexpr int kWavesPerCycle = 3;

// The piecewise-linear encoding of Gorishniy et al., "On Embeddings for Numerical Features in
// Tabular Deep Learning" (2022), shifted so that most ramps are 0 for a usual value.
void add_ramps(std::size_t column, std::span<const double> edges, double usual,
               std::vector<Feature>& features) {
  for (std::size_t i = 1; i < edges.size(); ++i) {
    const bool below = edges[i] <= usual;
    features.push_back({.kind = Feature::Kind::kRamp,
                        .column = column,
                        .offset = edges[below ? i : i - 1],
                        .scale = edges[i] - edges[i - 1],
                        .low = below ? -1.0 : 0.0,
                        .high = below ? 0.0 : 1.0});
  }
}

void add_waves(std::size_t column, double period, std::vector<Feature>& features) {
  for (int wave = 1; wave <= kWavesPerCycle; ++wave) {
    for (const double phase : {0.0, std::numbers::pi / 2}) {
      features.push_back({.kind = Feature::Kind::kWave,
                          .column = column,
                          .offset = phase,
                          .scale = 2 * std::numbers::pi * wave / period,
                          .period = period});
    }
  }
}

void add_column(const Preprocessing& data, std::size_t column, std::vector<Feature>& features) {
  const ColumnEncoding& encoding = data.encodings[column];
  Feature flag{Feature::Kind::kFlag, column};
  if (encoding.kind == ColumnEncoding::Kind::kCategory) {
    for (std::size_t i = 0; i < encoding.categories.size(); ++i)
      features.push_back({Feature::Kind::kCategory, column, static_cast<double>(i)});
    flag.low = 0;
    flag.high = static_cast<double>(encoding.categories.size()) - 1;
  } else {
    Feature value{Feature::Kind::kValue, column, data.mean[column], data.deviation[column]};
    if (data.clip > 0) {
      value.low = -data.clip;
      value.high = data.clip;
    }
    features.push_back(value);
    if (!encoding.edges.empty()) add_ramps(column, encoding.edges, data.fill[column], features);
    for (const double period : encoding.cycles) add_waves(column, period, features);
  }
  if (encoding.flagged) features.push_back(flag);
}

double value_of(const Feature& feature, double raw, double filled) {
  const double narrow = static_cast<float>(filled);
  switch (feature.kind) {
    case Feature::Kind::kValue:
      return std::clamp((filled - feature.offset) / feature.scale, feature.low, feature.high);
    case Feature::Kind::kRamp:
      return std::min(std::max((narrow - feature.offset) / feature.scale, feature.low),
                      feature.high);
    case Feature::Kind::kCategory:
      return filled == feature.offset ? 1 : 0;
    case Feature::Kind::kWave:
      return std::sin(std::fmod(narrow, feature.period) * feature.scale + feature.offset);
    case Feature::Kind::kFlag:
      break;
  }
  return raw >= feature.low && raw <= feature.high ? 0 : 1;
}

}  // namespace

std::vector<Feature> features_of(const Preprocessing& preprocessing) {
  std::vector<Feature> features;
  for (std::size_t column = 0; column < preprocessing.encodings.size(); ++column)
    add_column(preprocessing, column, features);
  return features;
}

Encoder::Encoder(const Preprocessing& preprocessing)
    : features_(features_of(preprocessing)),
      fill_(preprocessing.fill),
      target_mean_(preprocessing.target_mean),
      target_deviation_(preprocessing.target_deviation) {}

template <typename Value>
void Encoder::encode(std::span<const Value> raw, float* out) const {
  if (features_.empty()) {
    std::ranges::copy(raw, out);
    return;
  }
  for (std::size_t row = 0; row < raw.size(); row += fill_.size()) {
    for (const Feature& feature : features_) {
      const double x = raw[row + feature.column];
      *out++ = static_cast<float>(value_of(feature, x, std::isnan(x) ? fill_[feature.column] : x));
    }
  }
}

template void Encoder::encode(std::span<const float>, float*) const;
template void Encoder::encode(std::span<const double>, float*) const;

void Encoder::scale_targets(std::span<float> targets) const {
  for (std::size_t i = 0; i < targets.size() && !target_mean_.empty(); ++i) {
    const std::size_t at = i % target_mean_.size();
    targets[i] = static_cast<float>((targets[i] - target_mean_[at]) / target_deviation_[at]);
  }
}

void Encoder::unscale_outputs(std::span<float> outputs) const {
  for (std::size_t i = 0; i < outputs.size() && !target_mean_.empty(); ++i) {
    const std::size_t at = i % target_mean_.size();
    outputs[i] = static_cast<float>(outputs[i] * target_deviation_[at] + target_mean_[at]);
  }
}

}  // namespace rung
