#pragma once

#include <string>
#include <vector>

#include "weights/weights.h"

namespace rung::weights {

// What was done, a sentence each.
using Changes = std::vector<std::string>;

// Each of these renames the metadata too, and throws InputError if two keys would become one.

// Removes what DistributedDataParallel, torch.compile, Fabric and FSDP put into keys. "module." can
// be a real name, so it goes only if it leads every key.
void remove_wrappers(Weights& weights, Changes& changes);

// Removes `prefix` from the keys that have it. Returns false, changing nothing, if none has.
bool strip_prefix(Weights& weights, const std::string& prefix, Changes& changes);

void add_prefix(Weights& weights, const std::string& prefix, Changes& changes);

// In this order.
struct PrefixChange {
  bool unwrap = false;
  std::string strip;
  std::string add;

  bool changes_nothing() const { return !unwrap && strip.empty() && add.empty(); }
  void apply(Weights& weights, Changes& changes) const;
};

// The change that gives `weights` the most keys of `reference`, or none if no change makes half of
// the smaller one match.
PrefixChange infer_prefix_change(const Weights& weights, const Weights& reference);

}  // namespace rung::weights
