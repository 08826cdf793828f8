#include "scheduler/spec/revision.h"

#include <algorithm>

#include "base/text.h"
#include "scheduler/spec/precedents.h"
#include "scheduler/spec/sweep_document.h"

namespace rung {
namespace {

bool assigns_to(std::string_view assignment, std::string_view key) {
  const std::string name = std::string(assignment.substr(0, assignment.find('='))) + '.';
  return name.starts_with(std::string(key) + '.');
}

void require_changeable(const std::string& assignment, Revision::Occasion occasion) {
  const auto is_named = [&](std::string_view key) { return assigns_to(assignment, key); };
  if (std::ranges::any_of(Revision::kLiveKeys, is_named)) return;
  if (std::ranges::none_of(Revision::kResumeKeys, is_named)) {
    throw InputError(
        "{}: a sweep can change only {}, and as it is resumed {}. For anything else, start a new "
        "sweep.",
        shortened(assignment, 80), joined(Revision::kLiveKeys), joined(Revision::kResumeKeys));
  }
  if (occasion == Revision::Occasion::kSet) {
    throw InputError("that can change only between runs: rung resume DIR --set {}",
                     shell_quoted(assignment));
  }
}

// Those that have been used may lie outside the new space. The rest keep their places in the list.
void forget_used_starts(YamlDocument& document, std::int64_t drawn) {
  const auto list = document.root().find("start_with");
  for (std::int64_t i = 0; list && i < std::min(drawn, std::ssize(list->json())); ++i)
    document.put(fmt::format("/start_with/{}", i), Json::object());
}

// Only a grid, or a search that avoids older sweeps' configurations, has an end.
std::optional<std::int64_t> most_trials(const Catalog& catalog, const SweepSpec& spec,
                                        std::int64_t space_since) {
  if (!catalog.asks().empty()) return std::nullopt;
  std::vector<PrecedentRecord> tried = catalog.precedents();
  if (spec.search.kind != SearchKind::kGrid && tried.empty()) return std::nullopt;
  std::ranges::move(first_drawn(catalog, space_since), std::back_inserter(tried));
  const std::optional<std::int64_t> more = most_untried(spec, tried, space_since);
  return more ? std::optional(space_since + *more) : std::nullopt;
}

std::int64_t checked_trials(const Field& trials, const SweepSpec& spec, std::int64_t drawn,
                            std::optional<std::int64_t> most) {
  if (trials.integer() < drawn) {
    trials.fail(fmt::format(
        "trials is the number in all, and {} have started; give at least that many.", drawn));
  }
  if (trials.integer() > most.value_or(INT64_MAX)) {
    trials.fail(fmt::format("trials is {}, but the {} has only {} points{}.", trials.integer(),
                            spec.search.kind == SearchKind::kGrid ? "grid" : "space", *most,
                            spec.learn_from.empty() ? "" : " that no older sweep has tried"));
  }
  return trials.integer();
}

}  // namespace

Revision::Revision(const Catalog& catalog, const std::vector<std::string>& assignments,
                   Occasion occasion)
    : document(YamlDocument::adopt(catalog.sweep_file(), kUnnamedDocument)),
      settings(catalog.settings()) {
  const Json old_space = document.json().value("space", Json());
  bool sets_trials = false;
  for (const std::string& assignment : assignments) {
    require_changeable(assignment, occasion);
    document.set(assignment);
    sets_trials |= assigns_to(assignment, "trials");
  }
  if (sets_trials && settings.criteria.breeds) {
    throw InputError(
        "a pbt sweep cannot be given more trials, since its population is fixed; train one trial "
        "further with --trial and --epochs, or start a new sweep with `init_weights`.");
  }
  // The workers of a running sweep have the script's words already.
  if (occasion == Occasion::kResume) keep_spellings(document);
  changes_space = document.json().value("space", Json()) != old_space;
  if (changes_space) {
    settings.space_since = catalog.drawn_count();
    forget_used_starts(document, settings.space_since);
  }
  try {
    spec = SweepSpec::parse(document.root());
    if (settings.criteria.breeds && spec.trials != settings.trials) {
      throw FieldError("/space",
                       "that would change the size of the population, which is the grid's.");
    }
    if (!settings.criteria.breeds && (sets_trials || changes_space)) {
      const auto most = most_trials(catalog, spec, settings.space_since);
      const auto trials = document.root().find("trials");
      if (sets_trials) {
        settings.trials =
            checked_trials(document.root().at("trials"), spec, catalog.drawn_count(), most);
      } else if (most) {
        const bool is_whole_grid = !trials && spec.search.kind == SearchKind::kGrid;
        settings.trials = is_whole_grid ? *most : std::min(*most, settings.trials);
      }
    }
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
  settings.spec = to_text(document.json());
}

std::vector<PrecedentRecord> first_drawn(const Catalog& catalog, std::int64_t count) {
  std::vector<PrecedentRecord> drawn;
  for (TrialId id = 0; std::ssize(drawn) < count && id < catalog.trial_count(); ++id) {
    if (catalog.trial(id).given || catalog.origin(id).repeat > 0) continue;
    drawn.push_back({.trial = id, .config = to_text(catalog.config(id))});
  }
  return drawn;
}

}  // namespace rung
