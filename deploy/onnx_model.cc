#include "deploy/onnx_model.h"

#include "deploy/onnx/features.h"
#include "deploy/onnx/layers.h"

namespace rung {

std::string onnx_model(const EnsembleManifest& ensemble) {
  const Preprocessing& data = ensemble.preprocessing;
  onnx::Graph graph;
  const onnx::Value input = onnx::add_features(graph, data, onnx::Graph::kInput);

  std::vector<onnx::Value> outputs;
  Json trials = Json::array();
  for (const EnsembleManifest::Member& member : ensemble.members) {
    onnx::Value output = onnx::add_layers(graph, TrainedModel::load(member, data), input);
    if (data.task == Task::kClasses) output = graph.node("Softmax", {output});
    if (data.task == Task::kBinary) output = graph.node("Sigmoid", {output});
    outputs.push_back(output);
    trials.push_back(member.trial);
  }
  onnx::Value mean = outputs.front();
  if (outputs.size() > 1) {
    const onnx::Value sum = graph.node("Sum", outputs);
    mean = graph.node("Div", {sum, graph.scalar(static_cast<double>(outputs.size()))});
  }
  const auto apply = [&](std::string_view operation, const std::vector<double>& values) {
    if (!values.empty())
      mean = graph.node(operation, {mean, graph.floats({values.begin(), values.end()})});
  };
  apply("Mul", data.target_deviation);
  apply("Add", data.target_mean);
  return std::move(graph).finish(mean, {.input_row = data.raw_shape(),
                                        .output_row = {data.output_size()},
                                        .metadata = {{"preprocessing", to_text(data.to_json())},
                                                     {"trials", to_text(trials)}}});
}

}  // namespace rung
