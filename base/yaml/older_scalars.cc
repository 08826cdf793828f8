#include "base/yaml/older_scalars.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <ranges>

namespace rung {
namespace {

std::string newer_spelling(std::string scalar) {
  constexpr std::array kTrue = {"yes", "Yes", "YES", "on", "On", "ON"};
  constexpr std::array kFalse = {"no", "No", "NO", "off", "Off", "OFF"};
  if (std::ranges::count(kTrue, scalar) > 0) return "true";
  if (std::ranges::count(kFalse, scalar) > 0) return "false";
  const std::size_t first = scalar.starts_with('-') || scalar.starts_with('+') ? 1 : 0;
  const bool number = std::isdigit(static_cast<unsigned char>(scalar[first])) != 0 &&
                      scalar.find_first_not_of("0123456789_.", first) == std::string::npos &&
                      std::ranges::count(scalar, '.') <= 1;
  if (number) std::erase(scalar, '_');
  return scalar;
}

// By where each begins, as aliases lead to the same one again.
void list_plain_values(const YAML::Node& node, std::map<std::size_t, std::string>& values) {
  if (node.IsScalar() && node.Tag() == "?") values.emplace(node.Mark().pos, node.Scalar());
  for (const auto& child : node) {
    list_plain_values(node.IsMap() ? child.second : static_cast<const YAML::Node&>(child), values);
  }
}

}  // namespace

std::string respell_older_scalars(const std::string& text) {
  std::map<std::size_t, std::string> values;
  list_plain_values(YAML::Load(text), values);
  std::string respelt = text;
  for (const auto& [mark, scalar] : std::views::reverse(values)) {
    const std::string newer = newer_spelling(scalar);
    if (newer == scalar) continue;
    // A value's mark is that of its anchor, if it has one.
    const std::size_t start =
        text.find(scalar, text[mark] == '&' ? text.find_first_of(" \t\n", mark) : mark);
    if (start != std::string::npos) respelt.replace(start, scalar.size(), newer);
  }
  return respelt;
}

}  // namespace rung
