#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/field.h"

namespace rung {

// Visits each member of a mapping and of the mappings within it, parents first, with its dotted
// name. A leaf is anything but a mapping that has members.
using DottedVisitor = std::function<void(const std::string& name, const Json& value, bool is_leaf)>;
void visit_dotted(const Json& mapping, const DottedVisitor& visit, const std::string& prefix = "");

// A mapping's leaves under dotted names: {"optimizer.lr": 0.01}. Lists are leaves.
Json flattened(const Json& config);

// The members of a mapping and of the mappings within it that are no mappings, by dotted name.
std::vector<std::pair<std::string, Field>> dotted_fields(const Field& mapping);

// The value that a name such as "optimizer.lr" leads to, whichever keys hold the dots; or null.
const Json* find_dotted(const Json& config, std::string_view name);

// Replaces that value, or adds it in mappings named by the parts between the dots.
void put_dotted(Json& mapping, const std::string& name, Json value);
// Removes that value, and any mapping that this leaves empty.
void erase_dotted(Json& mapping, const std::string& name);

}  // namespace rung
