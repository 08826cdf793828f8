// Configurations from values that the user gives, which may lie outside the space.

#include <algorithm>

#include "base/dotted_names.h"
#include "base/text.h"
#include "scheduler/search/space.h"

namespace rung {

std::set<std::string> Space::names() const {
  std::set<std::string> names;
  list_names(root_, "", names);
  return names;
}

void Space::check_given(const Field& values, const std::set<std::string>& others) const {
  std::set<std::string> names = this->names();
  names.insert(others.begin(), others.end());
  for (const auto& [name, value] : dotted_fields(values)) {
    if (!names.contains(name)) {
      value.fail(fmt::format(
          "'{}' is not in the space; {}", name,
          names.empty() ? "add it there." : suggestion(name, {names.begin(), names.end()})));
    }
    // A range under a choice of the same name is only one of its options.
    const auto first = std::ranges::find(parameters_, name, &Parameter::name);
    if (first != parameters_.end() && first->kind != Parameter::Kind::kChoice) value.number();
  }
}

void Space::put(Json& config, const Json& leaves) const {
  const std::set<std::string> own = names();
  for (const auto& [name, value] : leaves.items()) {
    // Names that trials ask for are not nested: one may be `optimizer`, and another `optimizer.lr`.
    if (own.contains(name)) {
      put_dotted(config, name, value);
    } else {
      config[name] = value;
    }
  }
}

Json Space::compose(const Json& values, std::optional<std::uint64_t> seed,
                    std::vector<std::string>* missing) const {
  const Json leaves = flattened(values);
  Json nested = Json::object();
  put(nested, leaves);

  const Point part = approximate(nested);
  Point point;
  try {
    point = draw_allowed(seed.value_or(0), part);
  } catch (const FieldError&) {
    point = draw(seed.value_or(0), part);  // The user's values are not held to `require`.
  }
  Json config = build(root_, point);
  for (std::size_t i = 0; i < point.size() && !seed; ++i) {
    const std::string& name = parameters_[i].name;
    if (part[i] || !applies(i, part) || find_dotted(nested, name) != nullptr) continue;
    erase_dotted(config, name);
    if (missing != nullptr) missing->push_back(name);
  }
  put(config, leaves);
  if (const auto fault = rules_.apply(config).fault) throw FieldError(*fault);
  return config;
}

Json Space::chosen_values(const Json& config) const {
  Json values = flattened(without_derived(config));
  const Json constants = flattened(without_derived(compose(Json::object(), std::nullopt)));
  for (const auto& [name, value] : constants.items()) {
    if (values.contains(name) && values[name] == value) values.erase(name);
  }
  return values;
}

}  // namespace rung
