#include "scheduler/search/searcher.h"

#include <utility>

#include "base/random.h"
#include "scheduler/search/space.h"
#include "scheduler/search/tpe.h"

namespace rung {
namespace {

// The configurations of `start_with`, and then random draws or the grid.
class FixedSearcher : public Searcher {
 public:
  FixedSearcher(const Space& space, SearchOptions options)
      : space_(space), options_(std::move(options)) {}

  Json suggest(std::int64_t trial) override {
    const std::uint64_t seed = mix_seed(options_.seed, static_cast<std::uint64_t>(trial));
    const std::int64_t given = std::ssize(options_.start_with);
    if (trial < given) {
      return space_.config(space_.draw(seed, space_.locate(Field(options_.start_with[trial]))));
    }
    return space_.config(options_.kind == SearchKind::kGrid ? space_.grid_point(trial - given)
                                                            : space_.draw(seed));
  }

 private:
  const Space& space_;
  SearchOptions options_;
};

}  // namespace

std::unique_ptr<Searcher> make_searcher(const Space& space, const SearchOptions& options) {
  auto fixed = std::make_unique<FixedSearcher>(space, options);
  if (options.kind != SearchKind::kTpe) return fixed;
  return std::make_unique<TpeSearcher>(space, options.seed, std::move(fixed),
                                       std::ssize(options.start_with));
}

}  // namespace rung
