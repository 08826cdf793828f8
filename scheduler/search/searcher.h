#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/json.h"
#include "scheduler/search/space.h"
#include "storage/checkpoints/score.h"

namespace rung {

// A trial of an older sweep, as today's space sees it.
struct Precedent {
  Point point;            // Lacks the values that the older sweep did not have.
  bool is_exact = false;  // It is one of today's configurations, and must not be suggested.
  std::vector<std::pair<int, Score>> results;  // By epoch, rising. Empty if it failed at once.
};

// Chooses each new trial's configuration. Pure: a suggestion depends only on the options, the trial
// id and what the searcher has been told, so that telling a fresh one the same (all starts in id
// order, then results in their order, then failures) resumes it exactly.
class Searcher {
 public:
  virtual ~Searcher() = default;

  // `trial` counts the suggestions, from 0. The space must allow the suggestion.
  virtual Json suggest(std::int64_t trial) = 0;

  // Before anything else.
  virtual void on_precedent(const Precedent& precedent) = 0;

  // The rest are of use only to one that learns.

  // Here `trial` rises, but counts the user's own configurations too. One that is not in the space
  // stands for the nearest that is, as a precedent does. It may come again for a trial whose values
  // have turned out otherwise.
  virtual void on_start(std::int64_t /*trial*/, const Json& /*config*/) {}
  // In place of that: it is not to be suggested again, and nothing more will be heard of it.
  virtual void on_excluded(const Json& /*config*/) {}
  // The trial reached the rung at `epoch`. The score may not be finite.
  virtual void on_result(std::int64_t /*trial*/, int /*epoch*/, const Score& /*score*/) {}
  virtual void on_failure(std::int64_t /*trial*/) {}
};

enum class SearchKind { kRandom, kGrid, kTpe, kAuto };

// Reads the value of `search`. Throws FieldError.
SearchKind parse_search_kind(const Field& name);

struct SearchOptions {
  SearchKind kind = SearchKind::kRandom;
  std::uint64_t seed = 0;
  // The first trials take these values, and draw those that are left out. They come on top of a
  // grid.
  std::vector<Json> start_with;
  // Parameters, by index, of which a random search takes every combination in turn, again and
  // again. The last varies fastest.
  std::vector<std::size_t> grid;
  // So many were suggested from an earlier space. A grid begins again after those.
  std::int64_t space_since = 0;
  bool by_last = false;  // A trial's result is its last epoch, not its best.

  bool learns() const { return kind == SearchKind::kTpe || kind == SearchKind::kAuto; }
  bool goes_in_order() const { return kind == SearchKind::kGrid || !grid.empty(); }
};

// Reads the value of `grid`. Throws FieldError.
std::vector<std::size_t> parse_grid(const Field& names, const Space& space);

// `space` must outlive the searcher.
std::unique_ptr<Searcher> make_searcher(const Space& space, const SearchOptions& options);

}  // namespace rung
