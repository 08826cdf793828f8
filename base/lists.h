#pragma once

#include <functional>
#include <ranges>
#include <type_traits>
#include <vector>

namespace rung {

// What `function`, which may be a pointer to a member, gives for each element, in order.
template <std::ranges::range Range, typename Function>
auto transformed(Range&& range, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::ranges::begin(range)))>> results;
  if constexpr (std::ranges::sized_range<Range>) results.reserve(std::ranges::size(range));
  for (auto&& element : range) results.push_back(std::invoke(function, element));
  return results;
}

}  // namespace rung
