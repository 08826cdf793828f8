#include "scheduler/search/rules.h"

#include <span>

#include <algorithm>
#include "base/dotted_names.h"
#include "base/text.h"
#include "scheduler/expression/operations.h"

namespace rung {
namespace {

constexpr std::size_t kMostFormulas = 100;
// Lists of lists of earlier values could otherwise double with each formula.
constexpr std::size_t kLargestDerivedValue = 10'000;
constexpr int kDeepestDerivedValue = 32;

using Keys = std::span<const std::string>;

int depth_of(const Json& value) {
  if (!value.is_structured()) return 0;
  int deepest = 0;
  for (const Json& member : value) deepest = std::max(deepest, depth_of(member));
  return deepest + 1;
}

// A dotted key goes into the mapping that its first part names, if the configuration has one.
void put_derived(Json& mapping, Keys path, Json value) {
  const std::string& key = path.front();
  if (const auto dot = key.find('.'); dot != std::string::npos) {
    if (const auto inner = mapping.find(key.substr(0, dot));
        inner != mapping.end() && inner->is_object()) {
      std::vector<std::string> rest(path.begin(), path.end());
      rest.front().erase(0, dot + 1);
      return put_derived(*inner, rest, std::move(value));
    }
  }
  if (path.size() == 1) {
    mapping[key] = std::move(value);
  } else if (Json& inner = mapping[key]; inner.is_null() || inner.is_object()) {
    put_derived(inner, path.subspan(1), std::move(value));
  } else {
    throw InputError("{} is not a mapping", key);
  }
}

}  // namespace

Rules::Rules(const Field& root, std::set<std::string> names) {
  if (const auto derived = root.find("derived")) read_derived(*derived, {}, names);
  const auto list = root.find("require");
  if (!list) return;
  for (const Field& entry : list->one_or_more()) {
    if (required_.size() == kMostFormulas) {
      entry.fail(fmt::format("there are over {} requirements; keep fewer.", kMostFormulas));
    }
    required_.push_back(read(entry, names));
  }
}

Rules::Formula Rules::read(const Field& field, const std::set<std::string>& names) {
  Formula formula{.text = plain_text(field.json()), .pointer = field.pointer()};
  try {
    formula.expression = Expression::parse(formula.text);
  } catch (const InputError& error) {
    const bool was_cut =
        std::ranges::count(formula.text, '(') + std::ranges::count(formula.text, '[') >
        std::ranges::count(formula.text, ')') + std::ranges::count(formula.text, ']');
    field.fail(fmt::format("{}{}", error.what(),
                           was_cut ? " If it holds a comma, put it in quotes." : ""));
  }
  for (const std::string& name : formula.expression.names()) {
    if (names.contains(name)) continue;
    field.fail(fmt::format(
        "'{}' is neither in the space nor derived above; {} Text goes in quotes, and a name that "
        "holds other signs than _ and . in `backticks`.",
        name, names.empty() ? "add it." : suggestion(name, {names.begin(), names.end()})));
  }
  return formula;
}

void Rules::read_derived(const Field& mapping, std::vector<std::string> path,
                         std::set<std::string>& names) {
  path.emplace_back();
  for (const Field& member : mapping.members()) {
    path.back() = member.name();
    if (member.json().is_object()) {
      read_derived(member, path, names);
      continue;
    }
    if (derived_.size() == kMostFormulas) {
      member.fail(fmt::format("over {} values are derived; keep fewer.", kMostFormulas));
    }
    derived_.push_back(read(member, names));
    derived_.back().path = path;
    if (const auto name = joined(path, "."); !names.insert(name).second) {
      member.fail(fmt::format("{} is already defined; remove one, or rename it.", name));
    }
  }
}

FieldError Rules::Formula::fault(const Json& config, std::string_view why) const {
  std::string values;
  for (const std::string& name : std::set(expression.names().begin(), expression.names().end())) {
    const Json* value = find_dotted(config, name);
    if (value == nullptr) continue;
    values += fmt::format("{} {} is {}", values.empty() ? " where" : " and", name,
                          shortened(to_text(*value), 40));
  }
  return {pointer, fmt::format("'{}' cannot be worked out{}: {}. Change it, or rule such values "
                               "out with `require`.",
                               shortened(text, 80), values, why)};
}

Rules::Verdict Rules::apply(Json& config) const {
  Verdict verdict;
  const auto work_out = [&](const Formula& formula, const auto& use) {
    try {
      use(formula.expression.evaluate(
          [&](const std::string& name) { return find_dotted(config, name); }));
    } catch (const Expression::Absent&) {
      return;
    } catch (const InputError& error) {
      if (!verdict.fault) verdict.fault = formula.fault(config, error.what());
    }
  };
  for (const Formula& formula : derived_) {
    work_out(formula, [&](Json value) {
      if (value.is_structured() && to_text(value).size() > kLargestDerivedValue) {
        throw InputError("the value is over {} characters long", kLargestDerivedValue);
      }
      if (depth_of(value) > kDeepestDerivedValue)
        throw InputError("the value is nested over {} deep", kDeepestDerivedValue);
      put_derived(config, formula.path, std::move(value));
    });
  }
  for (std::size_t i = 0; i < required_.size() && !verdict.broken; ++i) {
    work_out(required_[i], [&](const Json& value) {
      if (!truth_of(value)) verdict = {.broken = i};
    });
  }
  return verdict;
}

Json Rules::without_derived(Json config) const {
  for (const Formula& formula : derived_) {
    erase_dotted(config, joined(formula.path, "."));
  }
  return config;
}

}  // namespace rung
