#include "base/dotted_names.h"

#include "base/json.h"

namespace rung {
namespace {

void add_leaves(Json& leaves, const Json& mapping, const std::string& prefix) {
  for (const auto& [name, value] : mapping.items()) {
    if (value.is_object() && !value.empty()) {
      add_leaves(leaves, value, prefix + name + '.');
    } else {
      leaves[prefix + name] = value;
    }
  }
}

}  // namespace

Json flattened(const Json& config) {
  Json leaves = Json::object();
  add_leaves(leaves, config, "");
  return leaves;
}

const Json* find_dotted(const Json& config, std::string_view name) {
  if (!config.is_object()) return nullptr;
  if (const auto whole = config.find(name); whole != config.end()) return &*whole;
  for (const auto& [key, member] : config.items()) {
    if (!name.starts_with(key) || name[key.size()] != '.') continue;
    if (const Json* found = find_dotted(member, name.substr(key.size() + 1))) return found;
  }
  return nullptr;
}

}  // namespace rung
