// What the sanitizer builds compile once for all their targets; see sanitizers.cmake.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <google/protobuf/generated_message_reflection.h>
#include <google/protobuf/message.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <sstream>
#include <thread>
#include <variant>

// Never called. It makes the templates that nearly every target needs be instantiated here.
inline std::string instantiate_common_templates(const std::string& text) {
  using Json = nlohmann::ordered_json;
  Json value = {{"text", text}, {"integer", std::int64_t{1}}, {"real", 1.0}, {"flag", true}};
  value["parsed"] = Json::parse(text);
  value["list"].push_back(value.value("text", text));
  for (const auto& [key, member] : value.items()) value[key] = member == value.at(key);
  return fmt::format("{} {} {} {}", value.dump(), value.get<double>(), value.get<std::int64_t>(),
                     fmt::join(value.get<std::vector<std::string>>(), ","));
}
