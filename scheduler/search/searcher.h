#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"

namespace rung {

class Space;

// Chooses each new trial's configuration. Pure: a suggestion depends only on the options, the trial
// id and what the searcher has been told, so that telling a fresh one the same (all starts in id
// order, then results in their order, then failures) resumes it exactly.
class Searcher {
 public:
  virtual ~Searcher() = default;

  // Ids come in order, from 0.
  virtual Json suggest(std::int64_t trial) = 0;

  // False if the events below are ignored, and need not be replayed.
  virtual bool learns() const { return false; }
  virtual void on_start(std::int64_t /*trial*/, const Json& /*config*/) {}
  // The trial reached the rung at `epoch`. A lower loss is better; it may be non-finite.
  virtual void on_result(std::int64_t /*trial*/, int /*epoch*/, double /*loss*/) {}
  virtual void on_failure(std::int64_t /*trial*/) {}
};

enum class SearchKind { kRandom, kGrid, kTpe };

struct SearchOptions {
  SearchKind kind = SearchKind::kRandom;
  std::uint64_t seed = 0;
  // The first trials take these values, and draw those that are left out. They come on top of a
  // grid.
  std::vector<Json> start_with;
};

// `space` must outlive the searcher.
std::unique_ptr<Searcher> make_searcher(const Space& space, const SearchOptions& options);

}  // namespace rung
