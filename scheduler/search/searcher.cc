#include "scheduler/search/searcher.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/random.h"
#include "scheduler/search/auto_searcher.h"
#include "scheduler/search/space.h"
#include "scheduler/search/tpe.h"

namespace rung {
namespace {

// The configurations of `start_with`, and then random draws or the grid, less what older sweeps
// have tried.
class FixedSearcher : public Searcher {
 public:
  FixedSearcher(const Space& space, SearchOptions options)
      : space_(space), options_(std::move(options)) {}

  Json suggest(std::int64_t trial) override {
    const std::uint64_t seed = mix_seed(options_.seed, static_cast<std::uint64_t>(trial));
    const std::int64_t given = std::ssize(options_.start_with);
    if (trial < given) {
      const Point part = space_.locate(Field(options_.start_with[trial]));
      return space_.config(space_.draw_allowed(seed, part));
    }
    if (!options_.grid.empty()) return space_.config(space_.draw(seed, grid_part(trial - given)));
    if (options_.kind != SearchKind::kGrid) return space_.config(untried_draw(seed));
    return space_.config(untried_grid_point(trial - std::max(given, options_.space_since)));
  }

  void on_precedent(const Precedent& precedent) override {
    if (precedent.is_exact) precedents_.insert(precedent.point);
  }

 private:
  Point grid_part(std::int64_t index) const {
    Point point(space_.parameters().size());
    for (const std::size_t i : std::views::reverse(options_.grid)) {
      const Parameter& parameter = space_.parameters()[i];
      point[i] = parameter.nth(index % parameter.count());
      index /= parameter.count();
    }
    return point;
  }

  Point untried_draw(std::uint64_t seed) {
    constexpr std::uint64_t kMostDraws = 1000;
    Point point = space_.draw_allowed(seed);
    for (std::uint64_t drawn = 1; precedents_.contains(point); ++drawn) {
      if (drawn == kMostDraws) return untried_grid_point(0);
      point = space_.draw_allowed(mix_seed(mix_seed(seed, "untried"), drawn));
    }
    return point;
  }

  Point untried_grid_point(std::int64_t index) {
    if (precedents_.empty()) return space_.grid_point(index);
    for (; std::ssize(untried_) <= index && searched_ < space_.size(); ++searched_) {
      if (!precedents_.contains(space_.grid_point(searched_))) untried_.push_back(searched_);
    }
    return index < std::ssize(untried_) ? space_.grid_point(untried_[index])
                                        : space_.draw_allowed(index);
  }

  const Space& space_;
  SearchOptions options_;
  std::set<Point> precedents_;
  std::vector<std::int64_t> untried_;  // Those of the grid's first `searched_` points.
  std::int64_t searched_ = 0;
};

}  // namespace

SearchKind parse_search_kind(const Field& name) {
  const std::vector<std::string_view> names = {"random", "grid", "tpe", "auto"};  // As SearchKind.
  return static_cast<SearchKind>(std::ranges::find(names, name.one_of(names)) - names.begin());
}

std::vector<std::size_t> parse_grid(const Field& names, const Space& space) {
  const std::vector<Parameter>& parameters = space.parameters();
  std::vector<std::size_t> grid;
  for (const Field& name : names.one_or_more()) {
    const auto found = std::ranges::find(parameters, name.text(), &Parameter::name);
    if (found == parameters.end() || found->condition || found->count() == 0) {
      name.expected("the name of a choice, or of a range with a step, that every trial has");
    }
    const std::size_t index = found - parameters.begin();
    if (std::ranges::count(grid, index) > 0) name.expected("in `grid` only once");
    grid.push_back(index);
  }
  return grid;
}

std::unique_ptr<Searcher> make_searcher(const Space& space, const SearchOptions& options) {
  auto fixed = std::make_unique<FixedSearcher>(space, options);
  const std::int64_t given = std::ssize(options.start_with);
  if (options.kind == SearchKind::kTpe) {
    return std::make_unique<TpeSearcher>(space, options.seed, std::move(fixed), given);
  }
  if (options.kind == SearchKind::kAuto) {
    return make_auto_searcher(space, options, std::move(fixed));
  }
  return fixed;
}

}  // namespace rung
