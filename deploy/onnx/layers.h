#pragma once

#include "deploy/onnx/graph.h"
#include "trainer/predict/member.h"

namespace rung::onnx {

// Adds the model's layers, and returns the last one's output as a matrix. `input` is float, also
// for an embedding.
Value add_layers(Graph& graph, const TrainedModel& model, Value input);

}  // namespace rung::onnx
