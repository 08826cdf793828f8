#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/json.h"

namespace rung {

// One thing that a search varies. Its value is a double: the number itself, or a choice's index.
struct Parameter {
  enum class Kind { kFloat, kInteger, kNormal, kChoice };

  // The parameter exists only where the choice at index `parameter` of the space took `option`.
  struct Condition {
    std::size_t parameter = 0;
    std::size_t option = 0;
  };

  // Dotted, as in `$optimizer.lr`. Parameters under different options of a choice may share a name.
  std::string name;
  // Where the sweep file defines it.
  std::string pointer;
  Kind kind = Kind::kFloat;
  // The least and the greatest value.
  double low = 0;
  double high = 0;
  // The distance between values, or 0 if they are continuous.
  double step = 0;
  bool log = false;
  // Of a normal, before it is cut off at `low` and `high`.
  double mean = 0;
  double deviation = 0;
  // Of a choice. An option that holds distributions is given as it was written.
  std::vector<Json> choices;
  std::optional<Condition> condition;

  // How many values there are, or 0 if they are continuous.
  std::int64_t count() const;
  // The value with `index` others below it. Not for a continuous parameter.
  double nth(std::int64_t index) const;

  // The value that a share `position` of random draws falls below. Positions lie in [0, 1].
  double at(double position) const;
  // The inverse of `at`. A discrete value owns an interval of positions: this gives its middle.
  double position(double value) const;
  // The length of that interval; 0 for a continuous parameter.
  double width(double value) const;

  // The number in `given`. Throws FieldError unless it is among the values. Not for a choice.
  double read(const Field& given) const;
};

// Each takes the whole mapping, such as {int: [1, 64], log: true}, and throws FieldError.
Parameter parse_uniform(const Field& distribution);
Parameter parse_loguniform(const Field& distribution);
Parameter parse_int(const Field& distribution);
Parameter parse_normal(const Field& distribution);

}  // namespace rung
