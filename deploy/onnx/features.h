#pragma once

#include "data/datasets/preprocessing.h"
#include "deploy/onnx/graph.h"

namespace rung::onnx {

// Adds what Encoder::encode does, and returns the models' input.
Value add_features(Graph& graph, const Preprocessing& preprocessing, const Value& raw);

}  // namespace rung::onnx
