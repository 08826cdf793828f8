#pragma once

#include <string>
#include <vector>

#include "base/yaml/document.h"
#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"

namespace rung {

inline Json yaml(const std::string& text) {
  return YamlDocument::parse("it: " + text, "test.yaml").json()["it"];
}

inline Space space_of(const std::string& text) { return Space::parse(Field(yaml(text))); }

inline std::vector<Json> first_configs(const Space& space, int count,
                                       const SearchOptions& options = {}) {
  const auto searcher = make_searcher(space, options);
  std::vector<Json> configs;
  configs.reserve(count);
  for (int trial = 0; trial < count; ++trial) configs.push_back(searcher->suggest(trial));
  return configs;
}

// "POINTER: MESSAGE" of the FieldError that `action` throws.
template <typename Action>
std::string field_error_of(const Action& action) {
  try {
    action();
  } catch (const FieldError& error) {
    return error.pointer() + ": " + error.what();
  }
  return "accepted";
}

inline constexpr const char* kOptimizerSpace = R"({
    optimizer: {choice: [{type: sgd, lr: {loguniform: [0.01, 1]}, momentum: {uniform: [0, 1]}},
                         {type: adam, lr: {loguniform: [1e-5, 1e-2]}}]},
    depth: {int: [1, 4]}, batch: 64})";

}  // namespace rung
