#include "scheduler/search/parameter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string_view>
#include <utility>

namespace rung {
namespace {

// Within these, a range's length is finite, and a double holds every integer and step count.
constexpr double kLargestEnd = 1e300;
constexpr std::int64_t kLargestInteger = 1'000'000'000'000'000;

constexpr double kDefaultDeviations = 4;
// Further from the mean, a double cannot tell one quantile from the next.
constexpr double kMostDeviations = 6;
// In steps: 0.3 / 0.1 is just under 3.
constexpr double kStepTolerance = 1e-9;

double normal_share_below(const Parameter& parameter, double value) {
  return std::erfc((parameter.mean - value) / (parameter.deviation * std::numbers::sqrt2)) / 2;
}

// Draws are uniform on this scale.
double to_scale(const Parameter& parameter, double value) {
  if (parameter.kind == Parameter::Kind::kNormal) return normal_share_below(parameter, value);
  return parameter.log ? std::log(value) : value;
}

double from_scale(const Parameter& parameter, double scaled) {
  if (parameter.kind != Parameter::Kind::kNormal) return parameter.log ? std::exp(scaled) : scaled;
  double below = parameter.low - parameter.step;
  double above = parameter.high + parameter.step;
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = std::midpoint(below, above);
    (normal_share_below(parameter, middle) < scaled ? below : above) = middle;
  }
  return above;
}

// A discrete value stands for the draws from this far below it up to the next value's. On a
// logarithmic scale half a step below the first value could be negative.
double cell_margin(const Parameter& parameter) { return parameter.log ? 0 : parameter.step / 2; }

std::pair<double, double> scaled_ends(const Parameter& parameter) {
  const double margin = cell_margin(parameter);
  return {to_scale(parameter, parameter.low - margin),
          to_scale(parameter, parameter.high + (parameter.step - margin))};
}

std::pair<double, double> cell_positions(const Parameter& parameter, double value) {
  const auto [first, last] = scaled_ends(parameter);
  if (first == last) return {0.5, 0.5};
  const double start = value - cell_margin(parameter);
  return {(to_scale(parameter, start) - first) / (last - first),
          (to_scale(parameter, start + parameter.step) - first) / (last - first)};
}

double read_end(const Field& end, Parameter::Kind kind) {
  if (kind != Parameter::Kind::kInteger) return end.number(-kLargestEnd, kLargestEnd);
  return static_cast<double>(end.integer(-kLargestInteger, kLargestInteger));
}

void read_ends(const Field& range, Parameter& parameter) {
  if (!range.json().is_array() || range.json().size() != 2) {
    range.expected("the two ends of a range, as in [1, 8]");
  }
  const std::vector<Field> ends = range.elements();
  parameter.low = read_end(ends[0], parameter.kind);
  parameter.high = read_end(ends[1], parameter.kind);
  if (parameter.low > parameter.high) {
    range.fail(fmt::format("the range [{0}, {1}] is reversed; write [{1}, {0}].", parameter.low,
                           parameter.high));
  }
  if (parameter.log && parameter.low <= 0) {
    range.fail(
        fmt::format("a logarithmic range cannot start at {}; start it above 0.", parameter.low));
  }
}

void read_step(const Field& distribution, Parameter& parameter) {
  const std::optional<Field> step = distribution.find("step");
  if (!step) return;
  parameter.step = read_end(*step, parameter.kind);
  if (parameter.step <= 0) step->expected("above 0");
  const double length = parameter.high - parameter.low;
  const double steps = std::floor(length / parameter.step + kStepTolerance);
  if (steps == 0 && length > 0) {
    step->expected(fmt::format("at most {:g}, the length of the range", length));
  }
  if (steps > static_cast<double>(kLargestInteger)) step->expected("larger, or left out");
  parameter.high = parameter.nth(static_cast<std::int64_t>(steps));
}

Parameter parse_range(const Field& distribution, std::string_view key, Parameter parameter) {
  if (const auto log = distribution.find("log")) parameter.log = log->boolean();
  read_ends(distribution.at(key), parameter);
  read_step(distribution, parameter);
  return parameter;
}

}  // namespace

std::int64_t Parameter::count() const {
  return step == 0 ? 0 : std::llround((high - low) / step) + 1;
}

double Parameter::nth(std::int64_t index) const {
  const double offset = static_cast<double>(index) * step;
  if (kind == Kind::kInteger || kind == Kind::kChoice || index == 0) return low + offset;
  // Dropping the digits that are only rounding error turns 0.30000000000000004 into 0.3.
  const int magnitude = static_cast<int>(std::ceil(std::log10(std::max(std::abs(low), offset))));
  const std::string digits = fmt::format("{:.{}f}", low + offset, std::max(0, 14 - magnitude));
  return Json::parse(digits).get<double>() + 0.0;  // The sum turns -0 into 0.
}

double Parameter::at(double position) const {
  const auto [first, last] = scaled_ends(*this);
  const double value = from_scale(*this, std::lerp(first, last, position));
  if (step == 0) return std::clamp(value, low, high);
  const auto index = static_cast<std::int64_t>((value - low + cell_margin(*this)) / step);
  return nth(std::clamp<std::int64_t>(index, 0, count() - 1));
}

double Parameter::position(double value) const {
  const auto [start, end] = cell_positions(*this, value);
  return std::midpoint(start, end);
}

double Parameter::width(double value) const {
  const auto [start, end] = cell_positions(*this, value);
  return end - start;
}

double Parameter::read(const Field& given) const {
  const double value = read_end(given, kind);
  if (value < low || value > high) {
    given.expected(fmt::format("from {} to {}, as in the space", low, high));
  }
  if (step == 0) return value;
  const double on_step = nth(std::llround((value - low) / step));
  if (std::abs(value - on_step) > kStepTolerance * step) {
    given.expected(fmt::format("on one of the space's steps, such as {}", on_step));
  }
  return on_step;
}

Parameter parse_uniform(const Field& distribution) {
  distribution.allow_keys({"uniform", "step", "log"});
  return parse_range(distribution, "uniform", {});
}

Parameter parse_loguniform(const Field& distribution) {
  distribution.allow_keys({"loguniform", "step"});
  return parse_range(distribution, "loguniform", {.log = true});
}

Parameter parse_int(const Field& distribution) {
  distribution.allow_keys({"int", "step", "log"});
  return parse_range(distribution, "int", {.kind = Parameter::Kind::kInteger, .step = 1});
}

Parameter parse_normal(const Field& distribution) {
  distribution.allow_keys({"normal", "within", "step"});
  const Field shape = distribution.at("normal");
  if (!shape.json().is_array() || shape.json().size() != 2) {
    shape.expected("a mean and a standard deviation, as in [0, 1]");
  }
  const std::vector<Field> numbers = shape.elements();
  Parameter parameter{.kind = Parameter::Kind::kNormal};
  parameter.mean = read_end(numbers[0], parameter.kind);
  parameter.deviation = read_end(numbers[1], parameter.kind);
  if (parameter.deviation <= 0) numbers[1].expected("above 0, as it is a standard deviation");

  if (const auto within = distribution.find("within")) {
    read_ends(*within, parameter);
    const double reach = kMostDeviations * parameter.deviation;
    if (parameter.low > parameter.mean + reach || parameter.high < parameter.mean - reach) {
      within->expected(fmt::format("nearer the mean, {}", parameter.mean));
    }
  } else if (const auto step = distribution.find("step")) {
    step->fail("a normal with a step needs a first and a last value; add within: [LOW, HIGH].");
  } else {
    parameter.low = parameter.mean - kDefaultDeviations * parameter.deviation;
    parameter.high = parameter.mean + kDefaultDeviations * parameter.deviation;
  }
  read_step(distribution, parameter);
  return parameter;
}

}  // namespace rung
