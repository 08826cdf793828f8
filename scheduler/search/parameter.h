#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/json.h"

namespace rung {

// One thing that a search varies. Its value is a double: the number itself, or a choice's index.
struct Parameter {
  enum class Kind { kFloat, kInteger, kNormal, kBeta, kChoice };

  // The parameter exists only where the choice at index `parameter` of the space took `option`.
  struct Condition {
    std::size_t parameter = 0;
    std::size_t option = 0;
  };

  // The same, as learnt from which trials asked for it: the earlier parameter at that index has a
  // value, and this admits it.
  struct Gate {
    std::size_t parameter = 0;
    std::set<double> options;  // Of a choice.
    double low = -HUGE_VAL;    // Of a number.
    double high = HUGE_VAL;

    bool admits(std::optional<double> value) const {
      return value &&
             (options.empty() ? low <= *value && *value <= high : options.contains(*value));
    }
  };

  // Numbers are drawn from `low` to `high`, and then rounded to the nearest multiple of the step.
  struct Rounding {
    double low = 0;
    double high = 0;
    bool to_integer = false;
  };

  // Dotted, as in `$optimizer.lr`. Parameters under different options of a choice may share a name.
  std::string name;
  // Where the sweep file defines it.
  std::string pointer;
  Json written;  // Of a number: its mapping there.
  Kind kind = Kind::kFloat;
  // The least and the greatest value.
  double low = 0;
  double high = 0;
  // The distance between values, or 0 if they are continuous.
  double step = 0;
  bool log = false;
  std::optional<Rounding> rounding;
  // Of a normal, before it is cut off at `low` and `high`. With `log`, they are the logarithm's.
  double mean = 0;
  double deviation = 0;
  // The shape of a beta distribution.
  double alpha = 0;
  double beta = 0;
  // Of a choice. An option that holds distributions is given as it was written.
  std::vector<Json> choices;
  // Of each option, and above 0. Empty if all are as likely.
  std::vector<double> probabilities;
  std::optional<Condition> condition;
  std::vector<Gate> gates;

  bool is_integer() const { return kind == Kind::kInteger || (rounding && rounding->to_integer); }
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
Parameter parse_lognormal(const Field& distribution);
Parameter parse_betavariate(const Field& distribution);
// The options themselves may hold distributions, so they are left to the caller.
Parameter parse_choice(const Field& distribution, std::size_t options);

}  // namespace rung
