#pragma once

#include <optional>

#include "base/field.h"
#include "data/datasets/dataset.h"
#include "rung/fit.h"
#include "trainer/metrics/loss.h"
#include "trainer/model/plan.h"

namespace rung {

// The sweep file's `trainer` section, whose document must outlive this. Everything here throws
// FieldError.
struct Recipe {
  // Reads no file. `has_gpu` says whether the sweep gives each rank one.
  static Recipe parse(const Field& trainer, bool has_gpu);

  // The options that this section decides; the sweep decides the rest.
  DatasetOptions dataset_options() const;
  // The `data` section without samples_per_epoch: equal sections and options give equal samples.
  Json data_identity() const;
  // The one that is named, or else the usual one for the data's task.
  LossSettings loss_for(const Dataset& data) const;
  // Also checks that the model's input and output fit the data.
  plan::Model plan_for(const Dataset& data) const;

  Field data;
  Field model;
  std::optional<LossSettings> named_loss;
  FitOptions fit;
  bool fast_step;
};

}  // namespace rung
