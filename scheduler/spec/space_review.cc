#include "scheduler/spec/space_review.h"

#include <array>
#include <cmath>
#include <set>

#include "base/dotted_names.h"
#include "base/text.h"

namespace rung {
namespace {

void refuse_double_names(const Json& config, const Field& place) {
  std::set<std::string> leaves;
  visit_dotted(config, [&](const std::string& name, const Json& /*value*/, bool is_leaf) {
    if (is_leaf && !leaves.insert(name).second)
      place.fail(fmt::format("{} is given twice, nested and as a dotted name; remove one.", name));
  });
}

void find_bare_ranges(const Field& field, std::vector<FieldError>& warnings) {
  const Json& value = field.json();
  if (!value.is_structured() || value.contains("value")) return;
  constexpr std::array<std::pair<const char*, const char*>, 3> kEnds = {
      {{"min", "max"}, {"low", "high"}, {"lower", "upper"}}};
  for (const auto& [low, high] : kEnds) {
    if (!value.contains(low) || !value.contains(high)) continue;
    if (!value[low].is_number() || !value[high].is_number() || value.contains("normal")) continue;
    const bool whole = value[low].is_number_integer() && value[high].is_number_integer();
    warnings.emplace_back(
        field.pointer(),
        fmt::format(
            "{0} is a constant: every trial gets its `{1}` and `{2}` as they stand. To draw "
            "from that range, write {{{3}: [{4}, {5}]}}; to keep it, {{value: ...}}.",
            field.name(), low, high, whole ? "int" : "uniform", to_text(value[low]),
            to_text(value[high])));
  }
  for (const Field& child : value.is_object() ? field.members() : field.elements()) {
    find_bare_ranges(child, warnings);
  }
}

std::optional<FieldError> repeats_warning(const SweepSpec& spec) {
  const auto size = spec.space.size();
  if (spec.search.kind != SearchKind::kRandom || size.value_or(0) < 2 || spec.criteria.breeds)
    return std::nullopt;
  const auto points = static_cast<double>(*size), draws = static_cast<double>(spec.trials);
  if (spec.trials <= std::ssize(spec.search.start_with) || spec.search.goes_in_order())
    return std::nullopt;
  const double distinct = -points * std::expm1(draws * std::log1p(-1 / points));
  if (draws - distinct < std::max(0.5, draws / 20)) return std::nullopt;
  return FieldError(
      "/space", fmt::format("the space has only {}, so {} random draws will repeat some, and try "
                            "about {:.0f}. `search: auto` and `search: grid` repeat none.",
                            counted(*size, "configuration"), spec.trials, distinct));
}

}  // namespace

std::vector<FieldError> review_space(const Field& root, const SweepSpec& spec) {
  std::vector<FieldError> warnings;
  const Breeding* breeding = spec.policy->breeding();
  if (const auto trials = root.find("trials");
      trials && breeding != nullptr && trials->json() != breeding->population) {
    warnings.emplace_back("/trials", fmt::format("`trials` has no effect: pbt trains a population "
                                                 "of {}, and breeds more trials as it goes.",
                                                 breeding->population));
  }
  if (!spec.learn_from.empty() && spec.search.kind == SearchKind::kRandom) {
    warnings.emplace_back("/search",
                          "random search only avoids what `learn_from` has tried; to learn from "
                          "it, use `search: auto`.");
  }
  const auto space = root.find("space");
  if (!space) return warnings;
  for (const Json& config : spec.space.probes()) refuse_double_names(config, *space);
  if (const auto list = root.find("start_with")) {
    for (const Field& config : list->elements()) refuse_double_names(config.json(), config);
  }
  for (const Field& member : space->members()) find_bare_ranges(member, warnings);
  if (const auto warning = repeats_warning(spec)) warnings.push_back(*warning);
  return warnings;
}

}  // namespace rung
