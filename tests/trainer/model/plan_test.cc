#include "trainer/model/plan.h"

#include <gmock/gmock.h>

namespace rung::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Model planned(const std::string& layers, const Sizes& input) {
  const Json json = Json::parse(layers);
  return parse_model(Field(json, "/model", "model"), input);
}

TEST(Plan, InfersSizesThroughRepeatsAndNumbersKeysAsSequentialDoes) {
  const Model model = planned(R"([{"reshape": [1, -1, 28]},
      {"repeat": {"times": 2, "layers": [
          {"conv2d": {"out_channels": 4, "kernel_size": 3, "padding": "same", "bias": false}},
          {"max_pool": 2}]}},
      {"repeat": {"times": 0, "layers": ["relu"]}}, "flatten", {"linear": 10}])",
                              {784});
  EXPECT_EQ(model.output(), Sizes{10});
  std::vector<std::string> entries;
  for (const StateEntry& entry : state_entries(model)) {
    entries.push_back(entry.key + describe(entry.shape));
  }
  EXPECT_THAT(entries, ElementsAre("1.weight[4, 1, 3, 3]", "3.weight[4, 4, 3, 3]",
                                   "6.weight[10, 196]", "6.bias[10]"));
}

TEST(Plan, NamesThePlaceAndTheFixOfEachFault) {
  const std::vector<std::array<std::string, 3>> faults = {
      {R"(["rleu"])", "/model/0", "did you mean 'relu'"},
      {R"(["relu", "linear"])", "/model/1", "needs out_features"},
      {R"([{"linear": 0}])", "/model/0/linear", "1 or more"},
      {R"([{"linear": 2.5}])", "/model/0/linear", "whole number"},
      {R"([{"linear": 2, "relu": null}])", "/model/0", "one layer"},
      {R"([{"linear": {"out_feature": 2}}])", "/model/0/linear/out_feature", "'out_features'"},
      {R"([{"relu": 3}])", "/model/0", "no options"},
      {R"([{"dropout": 1.5}])", "/model/0/dropout", "at most 1"},
      {R"([{"reshape": [5, 5]}])", "/model/0/reshape", "64 values"},
      {R"([{"reshape": [-1, -1]}])", "/model/0/reshape", "64 values"},
      {R"([{"conv2d": {"out_channels": 2, "kernel_size": 3}}])", "/model/0", "[1, 8, 8]"},
      {R"([{"conv1d": {"out_channels": 2, "kernel_size": 9}}])", "/model/0", "does not fit"},
      {R"([{"conv1d": {"out_channels": 3, "kernel_size": 1, "groups": 2}}])",
       "/model/0/conv1d/groups", "divisor"},
      {R"([{"repeat": {"times": 4, "layers": [{"max_pool": 2}]}}])", "/model/0/repeat/layers/0",
       "does not fit"},
      {R"(["relu", {"embedding": {"num_embeddings": 9, "embedding_dim": 2}}])", "/model/1",
       "first"},
      {R"(["flatten", {"linear": 1e9}])", "/model/1", "2^31"},
      {R"([{"repeat": {"times": 999, "layers": [{"repeat": {"times": 999, "layers": ["relu"]}}]}}])",
       "/model/0/repeat/layers/0/repeat/layers/0", "over 1000 layers"},
      {R"(["relu"])", "/model", "nothing to train"},
      {"[]", "/model", "nothing to train"},
  };
  for (const auto& [layers, pointer, hint] : faults) {
    try {
      planned(layers, {8, 8});
      ADD_FAILURE() << "accepted " << layers;
    } catch (const FieldError& error) {
      EXPECT_EQ(error.pointer(), pointer) << layers;
      EXPECT_THAT(error.what(), HasSubstr(hint)) << layers;
    }
  }
}

}  // namespace
}  // namespace rung::plan
