#include "deploy/members.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "deploy/nan_weights.h"
#include "scheduler/search/substitution.h"

namespace rung {
namespace {

Ranking rank_named(const Catalog& catalog, const SweepFolder& folder, const MemberQuery& query) {
  for (const TrialId id : query.trials) catalog.trial(id);
  const auto named = [&](TrialId id) { return std::ranges::count(query.trials, id) > 0; };
  Ranking ranking =
      rank_trials(catalog, folder, {query.objective, std::ssize(query.trials), named});
  for (const TrialId id : query.trials) {
    if (std::ranges::count(ranking.trials, id, &RankedTrial::trial) > 0) continue;
    ranking.notes.push_back(
        fmt::format("trial {} has no intact weights with a finite {}; leave it out.", id,
                    query.objective.metric));
    throw Error("{}", fmt::join(ranking.notes, "\n"));
  }
  return ranking;
}

// The best repeat of each configuration is nearly always the same fold: the easiest.
void spread_over_folds(const Catalog& catalog, const SweepFolder& folder, const MemberQuery& query,
                       std::vector<RankedTrial>& members) {
  const Json file = catalog.sweep_file();
  const Json::json_pointer place("/trainer/data/validation/folds");
  if (!file.contains(place)) return;
  std::vector<int> uses(file.at(place).get<std::size_t>());
  const auto uses_of = [&](TrialId id) -> int& {
    return uses[catalog.origin(id).repeat % uses.size()];
  };
  for (RankedTrial& member : members) {
    std::vector<TrialId> fresher = catalog.repeats_of(catalog.origin(member.trial).configuration);
    std::erase_if(fresher, [&](TrialId id) {
      return uses_of(id) > std::ranges::min(uses) || (query.filter && !query.filter(id));
    });
    const auto is_fresher = [&](TrialId id) { return std::ranges::count(fresher, id) > 0; };
    if (!is_fresher(member.trial)) {
      Ranking other = rank_trials(catalog, folder, {query.objective, 1, is_fresher});
      if (!other.trials.empty() && other.trials[0].checkpoint) member = std::move(other.trials[0]);
    }
    ++uses_of(member.trial);
  }
}

Ranking rank_best(const Catalog& catalog, const SweepFolder& folder, const MemberQuery& query) {
  Ranking ranking = require_ranking(catalog, folder, {query.objective, query.top, query.filter});
  spread_over_folds(catalog, folder, query, ranking.trials);
  const std::int64_t found = std::ssize(ranking.trials);
  if (found == query.top) return ranking;
  ranking.notes.push_back(
      fmt::format("--top is {}, but the sweep has only {} with a result; use --top {} or less.",
                  query.top, counted(found, "trial"), found));
  throw InputError("{}", fmt::join(ranking.notes, "\n"));
}

}  // namespace

std::optional<Json> model_of(const Catalog& catalog, const Json& config) {
  const Json file = catalog.sweep_file();
  const auto trainer = Field(file).find("trainer");
  if (!trainer) return std::nullopt;
  return substitute(*trainer, config).at("model");
}

Members::Members(const Catalog& catalog, const SweepFolder& folder, const MemberQuery& query) {
  if (!catalog.uses_built_in_trainer()) {
    throw InputError(
        "this sweep ran a command, so only your own code can build its models; in "
        "Python, use rung.Sweep(DIR).ensemble(make_model, top=K).");
  }
  const bool named = !query.trials.empty();
  ranking_ = named ? rank_named(catalog, folder, query) : rank_best(catalog, folder, query);
  manifest_.preprocessing = Preprocessing::load(folder.preprocessing());
  for (const RankedTrial& ranked : ranking_.trials) {
    const auto weights = ranked.weights(folder);
    if (!weights) {
      const std::size_t better = manifest_.members.size();
      throw Error("the weights of trial {} were pruned; {}.", ranked.trial,
                  named || better == 0 ? "choose other trials with --trials"
                                       : fmt::format("use --top {} or less", better));
    }
    refuse_nan(ranked, folder);
    manifest_.members.push_back({ranked.trial, *model_of(catalog, ranked.config), *weights});
  }
}

void Members::export_to(const Path& folder) const {
  std::error_code error;
  if (exists(folder, error)) {
    throw InputError("{} already exists; name a new folder.", folder.string());
  }
  if (create_directories(folder, error); error) throw_file_error("make", folder, error.value());
  try {
    EnsembleManifest copy = manifest_;
    for (EnsembleManifest::Member& member : copy.members) {
      const auto source = member.read([](const Path& file) { return MappedFile(file); });
      member.weights = fmt::format("trial-{}.pt", member.trial);
      write_file_atomically(folder / member.weights, source.bytes());
    }
    // Written last, so that a folder which has it is whole.
    write_file_atomically(folder / EnsembleManifest::kFileName, to_text(copy.to_json(), 2) + '\n');
  } catch (const Error&) {
    remove_all(folder, error);
    throw;
  }
}

}  // namespace rung
