#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trainer/model/plan.h"
#include "trainer/predict/manifest.h"

namespace rung {

// A layer as it is at inference, with its tensors in row-major order.
struct TrainedLayer : plan::Layer {
  // "weight" and "bias", where the layer has them. A batch norm is reduced to these two: its
  // scale and its shift.
  std::map<std::string, std::vector<float>> tensors;
};

// One trial's model, loaded.
struct TrainedModel {
  // Throws InputError if the weights are unreadable or are not those of the model.
  static TrainedModel load(const EnsembleManifest::Member& member, const Preprocessing& data);

  // Equal for models that differ in nothing but their tensors' values, and so can be stacked.
  std::string architecture() const;

  std::vector<TrainedLayer> layers;  // Dropout, which does nothing at inference, is left out.
};

}  // namespace rung
