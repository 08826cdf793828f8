#include "base/dotted_names.h"

#include "base/json.h"

namespace rung {

void visit_dotted(const Json& mapping, const DottedVisitor& visit, const std::string& prefix) {
  for (const auto& [key, value] : mapping.items()) {
    const bool is_leaf = !value.is_object() || value.empty();
    visit(prefix + key, value, is_leaf);
    if (!is_leaf) visit_dotted(value, visit, prefix + key + '.');
  }
}

Json flattened(const Json& config) {
  Json leaves = Json::object();
  visit_dotted(config, [&](const std::string& name, const Json& value, bool is_leaf) {
    if (is_leaf) leaves[name] = value;
  });
  return leaves;
}

std::vector<std::pair<std::string, Field>> dotted_fields(const Field& mapping) {
  std::vector<std::pair<std::string, Field>> fields;
  for (const Field& member : mapping.members()) {
    if (!member.json().is_object()) {
      fields.emplace_back(member.name(), member);
      continue;
    }
    for (const auto& [name, field] : dotted_fields(member))
      fields.emplace_back(member.name() + '.' + name, field);
  }
  return fields;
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

void put_dotted(Json& mapping, const std::string& name, Json value) {
  if (const Json* found = find_dotted(mapping, name)) {
    const_cast<Json&>(*found) = std::move(value);
    return;
  }
  const std::size_t dot = name.find('.');
  Json& member = mapping[name.substr(0, dot)];
  if (dot == std::string::npos) {
    member = std::move(value);
    return;
  }
  if (!member.is_object()) member = Json::object();
  put_dotted(member, name.substr(dot + 1), std::move(value));
}

void erase_dotted(Json& mapping, const std::string& name) {
  if (!mapping.is_object() || mapping.erase(name) > 0) return;
  for (auto dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    const auto inner = mapping.find(name.substr(0, dot));
    if (inner == mapping.end() || inner->empty()) continue;
    erase_dotted(*inner, name.substr(dot + 1));
    if (inner->empty()) mapping.erase(inner);
  }
}

}  // namespace rung
