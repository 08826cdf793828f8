#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "base/json.h"
#include "scheduler/search/parameter.h"
#include "scheduler/search/rules.h"

namespace rung {

// A value for each of a space's parameters, in their order. Those without one are yet to be chosen,
// or lie under an option that was not taken.
using Point = std::vector<std::optional<double>>;

// The configurations that a sweep may try: the `space` section of its file, with `derived` and
// `require`. Immutable, and safe to share between threads.
class Space {
 public:
  static constexpr std::size_t kMostParameters = 1000;

  // Throws FieldError.
  static Space parse(const Field& space);

  // The same with the `derived` and `require` of a sweep file. Throws FieldError, also if they
  // allow too few configurations to find them by chance, unless those are to be listed as a grid.
  Space with_rules(const Field& root, bool for_grid) const;

  // The same with more parameters, from another `space` section. Throws FieldError.
  Space with_parameters(const Field& more) const;
  // The same, but that each parameter applies only where its gates admit a point.
  Space with_gates(const std::vector<std::vector<Parameter::Gate>>& gates) const;

  // Whether a mapping with this key is read as a distribution, unless `mapping_of` holds it.
  static bool is_reserved(std::string_view key);

  // True if there is not even a constant.
  bool empty() const { return root_.children.empty(); }

  // The dotted name of every value that a configuration can have, but for derived ones.
  std::set<std::string> names() const;

  // Everything that varies, in the file's order: a choice comes before the parameters under it.
  const std::vector<Parameter>& parameters() const { return parameters_; }

  // A grid has only what `require` allows. Throws FieldError at a parameter that cannot be
  // enumerated, or if there are too many points.
  std::int64_t grid_size() const;
  // The same, but nothing in place of an error.
  std::optional<std::int64_t> size() const;
  // The last parameter varies fastest. Past its end, the grid starts again.
  Point grid_point(std::int64_t index) const;

  // A few dozen configurations at most, covering each choice and both ends of each range as far as
  // so many can.
  std::vector<Json> probes() const;

  // A list of configurations, each of which may leave values out. Throws FieldError for unknown
  // names and for values outside the space.
  std::vector<Json> parse_start_with(const Field& list) const;

  // `point` with its missing values drawn. Each draw depends only on `seed` and the name.
  Point draw(std::uint64_t seed, Point point = {}) const;

  // The same, but drawn again until `require` allows it. Throws FieldError if the values in `point`
  // leave no hope of that.
  Point draw_allowed(std::uint64_t seed, const Point& point = {}) const;
  // Whether a point that lacks no value meets `require`.
  bool allows(const Point& point) const;

  // Whether the choices in `point` lead to that parameter.
  bool applies(std::size_t parameter, const Point& point) const;

  // The configuration at a point that lacks no value, with the derived values.
  Json config(const Point& point) const;
  Json without_derived(const Json& config) const { return rules_.without_derived(config); }
  // The inverse of `config`, also for part of a configuration. Throws FieldError as
  // parse_start_with does.
  Point locate(const Field& config) const;
  // For a configuration of another space: the nearest value of each parameter that it has.
  Point approximate(const Json& config) const;
  // Whether `config` is the very configuration at `point`, which may lack values.
  bool is_exactly(const Point& point, const Json& config) const;

  struct Place {
    Point point;
    bool is_exact = false;
  };
  // Both of those.
  Place place(const Json& config) const;

  // Values that the user gives, by dotted name. They may lie outside the space.
  //
  // Throws FieldError for a name that no configuration has, unless it is among `others`, and for
  // what is no number in a range.
  void check_given(const Field& values, const std::set<std::string>& others = {}) const;
  // Writes them into a configuration, or part of one.
  void put(Json& config, const Json& leaves) const;
  // A configuration with these values, and the constants and derived values. The parameters that
  // they leave out are drawn by `seed`; without one they are left out too, and `missing` names
  // them.
  Json compose(const Json& values, std::optional<std::uint64_t> seed,
               std::vector<std::string>* missing = nullptr) const;
  // The inverse: of a configuration, the values that `compose` would not fill in by itself.
  Json chosen_values(const Json& config) const;

 private:
  struct Node {
    enum class Kind { kMapping, kConstant, kNumber, kChoice };

    Kind kind = Kind::kMapping;
    std::string key;  // In the mapping that holds it.
    Json constant;
    std::size_t parameter = 0;
    std::vector<Node> children;  // A mapping's members, or a choice's options.
  };
  class Parser;

  // The indices of the points that `require` allows, listed when first needed.
  struct AllowedPoints {
    std::once_flag listed;
    std::vector<std::int64_t> indices;
  };

  const std::vector<std::int64_t>& allowed_points() const;
  void list_names(const Node& node, const std::string& name, std::set<std::string>& names) const;
  void require_room() const;
  void approach(const Node& node, const Json& given, Point& point) const;
  static bool contradicts(const Node& option, const Json& given);

  Json build(const Node& node, const Point& point) const;
  std::int64_t count(const Node& node) const;
  void enumerate(const Node& node, std::int64_t index, Point& point) const;
  void match(const Node& node, const Field& given, Point& point) const;
  void match_member(const Node& mapping, const std::string& name, const Field& given,
                    Point& point) const;
  void match_option(const Node& choice, const Field& given, Point& point) const;

  Node root_;
  std::vector<Parameter> parameters_;
  Rules rules_;
  std::shared_ptr<AllowedPoints> allowed_;  // Null without rules.
};

}  // namespace rung
