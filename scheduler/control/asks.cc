#include "scheduler/control/asks.h"

#include "base/dotted_names.h"
#include "base/random.h"
#include "base/text.h"
#include "scheduler/spec/precedents.h"

namespace rung {
namespace {

constexpr std::size_t kLongestAsk = 1 << 16;

}  // namespace

Asks::Asks(const SweepSpec& spec, CatalogWriter& catalog, const Lineage& lineage,
           const std::vector<TrialRecord>& trials)
    : spec_(spec),
      catalog_(catalog),
      lineage_(lineage),
      growing_(spec.space),
      records_(catalog.asks()) {
  for (std::int64_t key = -1; const PrecedentRecord& record : catalog.precedents()) {
    if (spec.search.learns() && !record.distributions.empty())
      growing_.learn(key--, example_of(record), !record.reports.empty());
  }
  for (const auto& [id, record] : records_) {
    unsettled_.insert(id);
    if (trials[id].epochs > 0 || trials[id].state == TrialState::kFailed) settle(trials[id]);
  }
}

TrialId Asks::first_repeat_of(TrialId id) const {
  const Origin origin = lineage_.of(id);
  return origin.repeat == 0 ? id : catalog_.repeats_of(origin.configuration).front();
}

bool Asks::has_asked(TrialId id) const {
  const auto found = records_.empty() ? records_.end() : records_.find(first_repeat_of(id));
  return found != records_.end() && !found->second.distributions.empty();
}

void Asks::check_given(const Field& values) const {
  std::set<std::string> names, choices;
  for (const auto& [id, record] : records_) {
    for (const auto& [name, distribution] : record.distributions.items()) {
      names.insert(name);
      if (distribution.contains("choice")) choices.insert(name);
    }
  }
  spec_.space.check_given(values, names);
  for (const auto& [name, value] : dotted_fields(values)) {
    if (names.contains(name) && !choices.contains(name)) value.number();
  }
}

Json Asks::answer(TrialId id, const std::string& name, const Json& distribution) {
  Json config = catalog_.config(id);
  const Json* known = find_dotted(config, name);
  const bool is_derived =
      known != nullptr && !find_dotted(spec_.space.without_derived(config), name);
  if (known != nullptr && (growing_.declares(name) || is_derived || known->is_object()))
    return *known;
  if (spec_.search.goes_in_order()) {
    throw InputError(
        "a grid must know every parameter beforehand, and the trial asks for '{}'; add that to "
        "`space`, or use `search: auto`.",
        excerpt(name));
  }
  const TrialId first = first_repeat_of(id);
  AskRecord& record = records_[first];
  if (known != nullptr && record.distributions.contains(name)) return *known;
  if (name.size() + to_text(distribution).size() > kLongestAsk)
    throw InputError("'{}' and its choices come to over 64 KiB; choose among indices.",
                     excerpt(name));
  if (record.distributions.size() == Space::kMostParameters)
    throw InputError("the trial asks for over {} values; vary fewer.", Space::kMostParameters);

  const Parameter parameter = parse_asked(name, distribution);
  const Origin origin = lineage_.of(id);
  const std::uint64_t seed = mix_seed(mix_seed(spec_.search.seed, "asked"), origin.configuration);
  Json value = known != nullptr ? *known : planned_value(parameter, record.plan, seed);
  if (known == nullptr) {
    config[name] = value;
    for (const TrialId repeat : catalog_.repeats_of(origin.configuration))
      catalog_.set_config(repeat, config);
  }
  record.distributions[name] = distribution;
  catalog_.set_asks(first, record);
  unsettled_.insert(first);
  return value;
}

void Asks::set_plan(TrialId id, Json plan) {
  if (plan.empty()) return;
  catalog_.set_asks(id, records_[id] = {.plan = std::move(plan)});
  unsettled_.insert(id);
}

Json Asks::take_values(TrialId id, Json& config) const {
  const auto found = records_.find(first_repeat_of(id));
  if (found == records_.end()) return Json::object();
  Json plan = found->second.plan;  // For what it is yet to ask for.
  const Json theirs = catalog_.config(id);
  for (const auto& [name, distribution] : found->second.distributions.items()) {
    plan[name] = Json::array({*find_dotted(theirs, name), distribution});
    erase_dotted(config, name);
  }
  return plan;
}

Asks::News Asks::settle(const TrialRecord& trial) {
  if (unsettled_.erase(trial.id) == 0 || trial.excluded || !spec_.search.learns())
    return News::kNone;
  const GrowingSpace::Example example{catalog_.config(trial.id),
                                      records_.at(trial.id).distributions};
  return growing_.learn(trial.id, example, trial.epochs > 0) ? News::kSpace : News::kValues;
}

Json Asks::view(TrialId id) const {
  const auto found = records_.find(id);
  if (found == records_.end()) return growing_.view({catalog_.config(id), Json::object()});
  const auto& [distributions, plan] = found->second;
  return growing_.view({catalog_.config(id), distributions},
                       unsettled_.contains(id) ? plan : Json::object());
}

}  // namespace rung
