#include "scheduler/search/substitution.h"

#include <string>
#include <vector>

#include "base/lists.h"
#include "base/text.h"

namespace rung {
namespace {

[[noreturn]] void fail_undefined(const Field& reference, const Json& config) {
  std::vector<std::string> names;
  visit_dotted(config, [&](const std::string& name, auto&&...) { names.push_back('$' + name); });
  const std::string text = reference.text();
  if (names.empty()) {
    reference.fail(
        fmt::format("'{}' is not defined; add '{}' to the space.", text, text.substr(1)));
  }
  reference.fail(fmt::format("'{}' is not defined in the space; {}", text,
                             suggestion(text, {names.begin(), names.end()})));
}

}  // namespace

Json substitute(const Field& section, const Json& config) {
  const Json& value = section.json();
  if (value.is_object()) {
    Json mapping = Json::object();
    for (const Field& member : section.members()) {
      mapping[member.name()] = substitute(member, config);
    }
    return mapping;
  }
  if (value.is_array())
    return transformed(section.elements(),
                       [&](const Field& each) { return substitute(each, config); });
  if (!value.is_string()) return value;

  const std::string_view text = value.get_ref<const std::string&>();
  if (text.size() < 2 || text[0] != '$') return value;
  if (text[1] == '$') return text.substr(1);
  if (const Json* found = find_dotted(config, text.substr(1))) return *found;
  fail_undefined(section, config);
}

}  // namespace rung
