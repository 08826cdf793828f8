#include "scheduler/search/models/evidence.h"

#include <algorithm>
#include <numeric>

namespace rung {

std::vector<std::size_t> Evidence::order() const {
  std::vector<std::size_t> indices(cases.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, {}, [&](std::size_t i) { return std::pair(cases[i].target, i); });
  return indices;
}

Evidence Evidence::thinned(std::size_t most) const {
  if (cases.size() <= most) return *this;
  const std::size_t third = most / 3;
  std::vector<std::size_t> kept = order();
  std::vector<std::size_t> rest(kept.begin() + third, kept.end());
  kept.resize(third);
  std::ranges::sort(rest);
  const std::size_t older = rest.size() - third, spread = most - 2 * third;
  kept.insert(kept.end(), rest.begin() + older, rest.end());
  for (std::size_t i = 0; i < spread; ++i) kept.push_back(rest[i * older / spread]);
  std::ranges::sort(kept);

  Evidence fewer{unordered};
  for (const std::size_t index : kept) fewer.cases.push_back(cases[index]);
  return fewer;
}

}  // namespace rung
