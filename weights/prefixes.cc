#include "weights/prefixes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/lists.h"
#include "base/text.h"

namespace rung::weights {
namespace {

// No model has an attribute of these names, so they go from anywhere in a key.
constexpr std::string_view kWrapperNames[] = {
    "_orig_mod.", "_forward_module.", "_fsdp_wrapped_module.", "_checkpoint_wrapped_module."};
constexpr std::string_view kParallelPrefix = "module.";

using Renamer = std::function<std::string(std::string_view)>;

// Returns how many keys changed.
std::int64_t rename_keys(Weights& weights, const Renamer& rename) {
  std::int64_t changed = 0;
  std::unordered_set<std::string_view> taken;
  for (auto& [key, value] : weights.entries) {
    std::string renamed = rename(key);
    changed += renamed != key ? 1 : 0;
    key = std::move(renamed);
    if (!taken.insert(key).second) {
      throw InputError(
          "changing prefixes would give two tensors the key '{}'; --keep-keys leaves them be.",
          key);
    }
  }
  // A wrapper's entry comes before that of the module in it, which takes its place.
  std::vector<Weights::Entry> metadata;
  std::unordered_map<std::string, std::size_t> positions;
  for (const auto& [path, value] : weights.metadata) {
    std::string renamed = rename(path.empty() ? path : path + '.');
    if (renamed.ends_with('.')) renamed.pop_back();
    const auto [position, is_new] = positions.try_emplace(renamed, metadata.size());
    if (is_new) metadata.push_back({renamed, value});
    metadata[position->second].value = value;
  }
  weights.metadata = std::move(metadata);
  return changed;
}

std::string_view without_prefix(std::string_view key, std::string_view prefix) {
  return key.substr(key.starts_with(prefix) ? prefix.size() : 0);
}

// Where each of a key's dotted parts starts.
std::vector<std::size_t> part_starts(std::string_view key) {
  std::vector<std::size_t> starts{0};
  for (std::size_t i = 0; i < key.size(); ++i) {
    if (key[i] == '.') starts.push_back(i + 1);
  }
  return starts;
}

std::string without_part(std::string_view key, std::string_view part) {
  std::string kept;
  while (!key.empty()) {
    const std::string_view first = key.substr(0, std::min(key.find('.'), key.size() - 1) + 1);
    if (first != part) kept += first;
    key.remove_prefix(first.size());
  }
  return kept;
}

// The changes that most often turn one of a sample of the keys into a key of the reference.
std::vector<PrefixChange> likely_changes(const Weights& weights, const Weights& reference) {
  constexpr std::size_t kSamples = 32;
  constexpr std::size_t kFinalists = 16;
  std::map<std::pair<std::string_view, std::string_view>, int> votes;
  const std::size_t step = weights.entries.size() / kSamples + 1;
  for (std::size_t i = 0; i < weights.entries.size(); i += step) {
    const std::string_view key = weights.entries[i].key;
    const std::vector<std::size_t> starts = part_starts(key);
    for (const Weights::Entry& entry : reference.entries) {
      const std::string_view wanted = entry.key;
      // Only the longest shared ending: a shorter one spells the same change for fewer keys.
      const auto start = std::ranges::find_if(starts, [&](std::size_t at) {
        const std::size_t length = key.size() - at;
        return wanted.ends_with(key.substr(at)) &&
               (wanted.size() == length || wanted[wanted.size() - length - 1] == '.');
      });
      if (start == starts.end()) continue;
      ++votes[{key.substr(0, *start), wanted.substr(0, wanted.size() - (key.size() - *start))}];
    }
  }
  std::multimap<std::pair<int, std::size_t>, PrefixChange> ranked;
  for (const auto& [change, count] : votes) {
    const auto& [strip, add] = change;
    ranked.emplace(std::pair(-count, strip.size() + add.size()),
                   PrefixChange{.strip = std::string(strip), .add = std::string(add)});
    if (ranked.size() > kFinalists) ranked.erase(std::prev(ranked.end()));
  }
  return transformed(ranked, [](const auto& entry) { return entry.second; });
}

// Keys that match, and of those, shapes that do.
using Agreement = std::pair<std::size_t, std::size_t>;

Agreement agreement(const Weights& weights, const PrefixChange& change,
                    const std::unordered_map<std::string_view, const Tensor*>& wanted) {
  Agreement found;
  std::unordered_set<std::string> taken;
  for (const auto& [key, value] : weights.entries) {
    const auto [renamed, is_new] =
        taken.insert(change.add + std::string(without_prefix(key, change.strip)));
    if (!is_new) return {};
    const auto match = wanted.find(*renamed);
    if (match == wanted.end()) continue;
    ++found.first;
    if (match->second != nullptr && value->tensor != nullptr &&
        match->second->shape() == value->tensor->shape()) {
      ++found.second;
    }
  }
  return found;
}

}  // namespace

void remove_wrappers(Weights& weights, Changes& changes) {
  for (const std::string_view name : kWrapperNames) {
    const std::int64_t count =
        rename_keys(weights, [&](std::string_view key) { return without_part(key, name); });
    if (count > 0) {
      changes.push_back(fmt::format("removed '{}' from {}", name, counted(count, "key")));
    }
  }
  std::string prefix;
  const auto leads_all = [&](const std::string& longer) {
    return !weights.entries.empty() && std::ranges::all_of(weights.entries, [&](const auto& entry) {
      return entry.key.starts_with(longer);
    });
  };
  while (leads_all(prefix + std::string(kParallelPrefix))) prefix += kParallelPrefix;
  strip_prefix(weights, prefix, changes);
}

bool strip_prefix(Weights& weights, const std::string& prefix, Changes& changes) {
  const auto has_it = [&](const Weights::Entry& entry) { return entry.key.starts_with(prefix); };
  if (prefix.empty() || std::ranges::none_of(weights.entries, has_it)) return false;
  const std::int64_t count = rename_keys(
      weights, [&](std::string_view key) { return std::string(without_prefix(key, prefix)); });
  changes.push_back(fmt::format("removed the prefix '{}' from {}", prefix, counted(count, "key")));
  return true;
}

void add_prefix(Weights& weights, const std::string& prefix, Changes& changes) {
  if (prefix.empty()) return;
  const std::int64_t count =
      rename_keys(weights, [&](std::string_view key) { return prefix + std::string(key); });
  changes.push_back(fmt::format("added the prefix '{}' to {}", prefix, counted(count, "key")));
}

void PrefixChange::apply(Weights& weights, Changes& changes) const {
  if (unwrap) remove_wrappers(weights, changes);
  strip_prefix(weights, strip, changes);
  add_prefix(weights, add, changes);
}

PrefixChange infer_prefix_change(const Weights& weights, const Weights& reference) {
  std::unordered_map<std::string_view, const Tensor*> wanted;
  for (const auto& [key, value] : reference.entries) wanted[key] = value->tensor;
  PrefixChange best;
  Agreement best_agreement = agreement(weights, best, wanted);
  const std::size_t half = (std::min(weights.entries.size(), wanted.size()) + 1) / 2;
  const auto consider = [&](const Weights& keys, bool unwrap) {
    for (PrefixChange& change : likely_changes(keys, reference)) {
      const Agreement found = agreement(keys, change, wanted);
      if (found <= best_agreement || found.first < half) continue;
      best_agreement = found;
      best = {unwrap, std::move(change.strip), std::move(change.add)};
    }
  };
  consider(weights, false);
  if (best_agreement.first == weights.entries.size()) return best;
  Weights unwrapped = weights;
  Changes changes;
  remove_wrappers(unwrapped, changes);
  if (!changes.empty()) consider(unwrapped, true);
  return best;
}

}  // namespace rung::weights
