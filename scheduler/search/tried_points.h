#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "scheduler/search/space.h"

namespace rung {

// The configurations that a searcher must not suggest again while others remain.
class TriedPoints {
 public:
  // The space must outlive it.
  TriedPoints(const Space& space, std::uint64_t seed) : space_(space), seed_(seed) {}

  void add(const Point& point) { points_.insert(point); }
  bool contains(const Point& point) const { return points_.contains(point); }

  // `config`, or if that has been tried any other that is allowed, as long as there is one.
  Json untried(Json config, std::int64_t trial);

 private:
  bool contains(const Json& config) const { return contains(space_.locate(Field(config))); }

  const Space& space_;
  std::uint64_t seed_;
  std::optional<std::int64_t> size_ = space_.size();
  std::set<Point> points_;
  std::int64_t swept_ = 0;  // The grid's points before this one have all been tried.
};

}  // namespace rung
