#pragma once

#include <functional>

#include "base/dotted_names.h"
#include "base/json.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/comparison.h"

// Trials as rows of named values, which --where and --sort work on.

namespace rung {

struct TrialRow {
  TrialId id = 0;
  TrialState state = TrialState::kPending;
  int epochs = 0;
  std::optional<int> best_epoch;
  std::string error;
  Json parameters;  // Flattened.
  Metrics metrics;  // At the best epoch, or failing that at the last.
  Json origin;      // As TrialRows::origin_json.
  Json steps;       // As TrialRows::steps_json.
  Json notes;       // Flattened.
  bool excluded = false;
  bool no_value = false;  // The sweep's metric is not finite, or the trial failed without one.

  // The trial's own column of that name, else a parameter, else a metric, else part of its origin
  // or steps, else a note. The prefixes "config.", "metrics." and "notes." reach one that is hidden
  // so.
  std::optional<Json> value(std::string_view name) const;
};

// Reads rows from a catalog, which must outlive it.
class TrialRows {
 public:
  TrialRows(const Catalog& catalog, const SweepFolder& folder);

  bool live() const { return live_; }
  TrialRow at(TrialId id) const;
  // With repeats {configuration, repeat}; where trials are bred {parent}; otherwise empty.
  Json origin_json(TrialId id) const;
  // In a sweep of steps {steps, best_step}; otherwise empty.
  Json steps_json(TrialId id, int epochs, std::optional<int> best_epoch) const;
  // By id, until `visit` returns false.
  void visit(const std::function<bool(TrialRow)>& visit) const;
  // Throws InputError, naming `option`, if there are trials and none has a value of that name.
  void require_name(const std::string& name, std::string_view option) const;

 private:
  const Catalog& catalog_;
  bool live_;
};

// What --where asks: comparisons such as "lr<0.01 and state=completed", all of which must hold.
class TrialFilter {
 public:
  // Throws InputError for a malformed comparison, an unknown name or a mistyped value.
  TrialFilter(const std::vector<std::string>& expressions, const TrialRows& rows);

  bool accepts(const TrialRow& row) const;

 private:
  std::vector<Comparison> comparisons_;
};

// What --sort asks: names between commas, each of which may end in ":asc" or ":desc". A tracked
// metric has its best first, and anything else its least. Missing values and NaN come last.
class TrialOrder {
 public:
  // Throws InputError for an unknown name.
  TrialOrder(std::string_view keys, const TrialRows& rows,
             const std::vector<SweepObjective>& tracked);

  bool empty() const { return keys_.empty(); }
  std::vector<std::string> names() const;
  bool before(const TrialRow& a, const TrialRow& b) const;

 private:
  struct Key {
    std::string name;
    bool descending = false;
  };

  std::vector<Key> keys_;
};

// The first `limit` rows that pass, in order.
std::vector<TrialRow> select_trials(const TrialRows& rows, const TrialFilter& filter,
                                    const TrialOrder& order, std::int64_t limit);

// For RankQuery::filter; empty if there are no expressions. The catalog must outlive it.
std::function<bool(TrialId)> where_filter(const std::vector<std::string>& expressions,
                                          const Catalog& catalog, const SweepFolder& folder);

}  // namespace rung
