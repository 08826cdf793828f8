// The part of a space that `require` leaves.

#include <algorithm>
#include <map>

#include "base/dotted_names.h"
#include "base/random.h"
#include "base/text.h"
#include "scheduler/search/space.h"

namespace rung {
namespace {

constexpr std::int64_t kLargestRuledGrid = 250'000;
// A space must allow one draw in so many. A hundred times as many then fail once in 10^43.
constexpr int kRarestAllowed = 1000;
constexpr int kMostDrawsForOne = 100 * kRarestAllowed;
constexpr int kDrawsToJudgeBy = 20 * kRarestAllowed;
constexpr int kEnoughAllowed = 500;

}  // namespace

Space Space::with_rules(const Field& root, bool for_grid) const {
  std::set<std::string> names;
  list_names(root_, "", names);
  Space ruled = *this;
  ruled.rules_ = Rules(root, std::move(names));
  if (ruled.rules_.empty()) return ruled;
  if (root.find("require")) ruled.allowed_ = std::make_shared<AllowedPoints>();
  if (!for_grid || !ruled.allowed_ || ruled.grid_size() == 0) ruled.require_room();
  return ruled;
}

void Space::list_names(const Node& node, const std::string& name,
                       std::set<std::string>& names) const {
  if (!name.empty()) names.insert(name);
  if (node.constant.is_object()) {
    const Json leaves = flattened(node.constant);
    for (const auto& [leaf, value] : leaves.items()) names.insert(fmt::format("{}.{}", name, leaf));
  }
  for (const Node& child : node.children) {
    const bool is_member = node.kind == Node::Kind::kMapping;
    list_names(child, name + (is_member && !name.empty() ? "." : "") + child.key, names);
  }
}

void Space::require_room() const {
  std::map<std::size_t, int> breaches;
  int allowed = 0;
  for (int drawn = 0; drawn < kDrawsToJudgeBy && allowed < kEnoughAllowed; ++drawn) {
    Json config = build(root_, draw(mix_seed(drawn, "room")));
    const Rules::Verdict verdict = rules_.apply(config);
    if (verdict.fault) throw FieldError(*verdict.fault);
    ++(verdict.broken ? breaches[*verdict.broken] : allowed);
  }
  if (allowed * kRarestAllowed >= kDrawsToJudgeBy) return;
  const auto worst =
      std::ranges::max_element(breaches, {}, [](const auto& entry) { return entry.second; });
  throw FieldError(
      "/require",
      fmt::format("`require` forbids nearly all of the space: it allows {} of {} random "
                  "configurations, and '{}' rules out the most. Narrow the ranges, or work a value "
                  "out under `derived` instead of drawing it.",
                  allowed, kDrawsToJudgeBy, shortened(rules_.requirement(worst->first), 80)));
}

bool Space::allows(const Point& point) const {
  if (rules_.empty()) return true;
  Json config = build(root_, point);
  return rules_.apply(config).allows();
}

Point Space::draw_allowed(std::uint64_t seed, const Point& point) const {
  for (int drawn = 0; drawn < kMostDrawsForOne; ++drawn) {
    Point whole = draw(drawn == 0 ? seed : mix_seed(mix_seed(seed, "again"), drawn), point);
    if (allows(whole)) return whole;
    if (whole == point) break;
  }
  throw FieldError("/require", "`require` allows no configuration that could be found.");
}

const std::vector<std::int64_t>& Space::allowed_points() const {
  const std::int64_t points = count(root_);
  if (points > kLargestRuledGrid) {
    throw FieldError("/require",
                     fmt::format("a grid with `require` may have up to {} points before any are "
                                 "ruled out, and this has {}; use search: auto.",
                                 kLargestRuledGrid, points));
  }
  std::call_once(allowed_->listed, [&] {
    for (std::int64_t index = 0; index < points; ++index) {
      Point point(parameters_.size());
      enumerate(root_, index, point);
      if (allows(point)) allowed_->indices.push_back(index);
    }
  });
  return allowed_->indices;
}

}  // namespace rung
