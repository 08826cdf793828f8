#include "scheduler/search/parameter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string_view>
#include <utility>

#include "scheduler/search/beta_distribution.h"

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
// Three options may be written as 0.33 each.
constexpr double kProbabilityTolerance = 0.0101;

double normal_share_below(const Parameter& parameter, double value) {
  return std::erfc((parameter.mean - value) / (parameter.deviation * std::numbers::sqrt2)) / 2;
}

double choice_share_below(const Parameter& parameter, double index) {
  const auto first = parameter.probabilities.begin();
  return std::accumulate(first, first + static_cast<std::ptrdiff_t>(index), 0.0);
}

// Draws are uniform on this scale.
double to_scale(const Parameter& parameter, double value) {
  if (parameter.kind == Parameter::Kind::kBeta) {
    return beta_share_below(parameter.alpha, parameter.beta, value);
  }
  if (parameter.log) value = std::log(value);
  return parameter.kind == Parameter::Kind::kNormal ? normal_share_below(parameter, value) : value;
}

// A discrete value stands for the draws from this far below it up to the next value's. On a
// logarithmic scale half a step below the first value could be negative.
double cell_margin(const Parameter& parameter) {
  return parameter.log && !parameter.rounding ? 0 : parameter.step / 2;
}

// The range of the draws, before they are put on a step.
std::pair<double, double> drawn_ends(const Parameter& parameter) {
  if (parameter.rounding) return {parameter.rounding->low, parameter.rounding->high};
  const double margin = cell_margin(parameter);
  return {parameter.low - margin, parameter.high + (parameter.step - margin)};
}

template <typename ShareBelow>
double quantile(const ShareBelow& share_below, double share, double below, double above) {
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = std::midpoint(below, above);
    (share_below(middle) < share ? below : above) = middle;
  }
  return above;
}

double from_scale(const Parameter& parameter, double scaled) {
  if (parameter.kind == Parameter::Kind::kBeta) {
    return quantile([&](double value) { return to_scale(parameter, value); }, scaled, 0, 1);
  }
  if (parameter.kind != Parameter::Kind::kNormal) return parameter.log ? std::exp(scaled) : scaled;
  const auto share_below = [&](double value) { return normal_share_below(parameter, value); };
  if (parameter.log) {
    const auto [low, high] = drawn_ends(parameter);
    return std::exp(quantile(share_below, scaled, std::log(low), std::log(high)));
  }
  return quantile(share_below, scaled, parameter.low - parameter.step,
                  parameter.high + parameter.step);
}

std::pair<double, double> scaled_ends(const Parameter& parameter) {
  const auto [low, high] = drawn_ends(parameter);
  return {to_scale(parameter, low), to_scale(parameter, high)};
}

std::pair<double, double> cell_positions(const Parameter& parameter, double value) {
  if (!parameter.probabilities.empty()) {
    return {choice_share_below(parameter, value), choice_share_below(parameter, value + 1)};
  }
  const auto [first, last] = scaled_ends(parameter);
  if (first == last) return {0.5, 0.5};
  double start = value - cell_margin(parameter);
  double end = start + parameter.step;
  if (const auto& rounding = parameter.rounding) {
    start = std::clamp(start, rounding->low, rounding->high);
    end = std::clamp(end, rounding->low, rounding->high);
  }
  return {(to_scale(parameter, start) - first) / (last - first),
          (to_scale(parameter, end) - first) / (last - first)};
}

// Dropping the digits that are only rounding error turns 0.30000000000000004 into 0.3.
double sum_in_decimal(double start, double offset) {
  const double larger = std::max(std::abs(start), std::abs(offset));
  if (larger == 0) return 0;
  const int magnitude = static_cast<int>(std::ceil(std::log10(larger)));
  const std::string digits = fmt::format("{:.{}f}", start + offset, std::max(0, 14 - magnitude));
  return Json::parse(digits).get<double>() + 0.0;  // The sum turns -0 into 0.
}

double read_end(const Field& end, Parameter::Kind kind) {
  if (kind != Parameter::Kind::kInteger) return end.number(-kLargestEnd, kLargestEnd);
  return static_cast<double>(end.integer(-kLargestInteger, kLargestInteger));
}

std::vector<Field> read_pair(const Field& pair, std::string_view expectation) {
  if (!pair.json().is_array() || pair.json().size() != 2) pair.expected(expectation);
  return pair.elements();
}

void read_ends(const Field& range, Parameter& parameter) {
  const std::vector<Field> ends = read_pair(range, "the two ends of a range, as in [1, 8]");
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

void read_rounding(const Field& distribution, Parameter& parameter) {
  const std::optional<Field> round = distribution.find("round");
  if (!round) return;
  if (parameter.step != 0) round->fail("there is both a step and a round; keep one of them.");
  parameter.step = read_end(*round, parameter.kind);
  if (parameter.step <= 0) round->expected("above 0");
  parameter.rounding = {parameter.low, parameter.high, round->json().is_number_integer()};
  // An end that lies halfway between two multiples goes inwards: no draw reaches the outer one.
  const double first = std::floor(parameter.low / parameter.step + 0.5 + kStepTolerance);
  const double last =
      std::max(first, std::ceil(parameter.high / parameter.step - 0.5 - kStepTolerance));
  const double reach = std::max(-first, last) * (parameter.is_integer() ? parameter.step : 1);
  if (reach > static_cast<double>(kLargestInteger)) {
    round->fail(fmt::format("values as large as {:g} cannot be rounded to {}; narrow the range.",
                            std::max(-parameter.low, parameter.high), parameter.step));
  }
  parameter.low = sum_in_decimal(0, first * parameter.step);
  parameter.high = parameter.nth(static_cast<std::int64_t>(last - first));
}

std::vector<double> read_probabilities(const Field& list, std::size_t options) {
  std::vector<double> probabilities;
  for (const Field& element : list.elements()) {
    if (probabilities.emplace_back(element.number(0, 1)) == 0) element.expected("above 0");
  }
  if (probabilities.size() != options) {
    list.expected(fmt::format("a list of {}, one for each option", options));
  }
  const double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  if (std::abs(total - 1) > kProbabilityTolerance) {
    list.fail(fmt::format("the probabilities add up to {:g}; make that 1.", total));
  }
  for (double& probability : probabilities) probability /= total;
  return probabilities;
}

Parameter parse_range(const Field& distribution, std::string_view key, Parameter parameter) {
  if (const auto log = distribution.find("log")) parameter.log = log->boolean();
  read_ends(distribution.at(key), parameter);
  read_step(distribution, parameter);
  read_rounding(distribution, parameter);
  return parameter;
}

Parameter parse_bell(const Field& distribution, std::string_view key, Parameter parameter) {
  distribution.allow_keys({key, "within", "step", "round"});
  const Field shape = distribution.at(key);
  const std::vector<Field> numbers =
      read_pair(shape, "a mean and a standard deviation, as in [0, 1]");
  parameter.mean = read_end(numbers[0], parameter.kind);
  parameter.deviation = read_end(numbers[1], parameter.kind);
  if (parameter.deviation <= 0) numbers[1].expected("above 0, as it is a standard deviation");
  const auto value_at = [&](double deviations) {
    const double value = parameter.mean + deviations * parameter.deviation;
    return parameter.log ? std::exp(value) : value;
  };

  if (const auto within = distribution.find("within")) {
    read_ends(*within, parameter);
    if (parameter.low > value_at(kMostDeviations) || parameter.high < value_at(-kMostDeviations)) {
      within->expected(
          fmt::format("nearer the {}, {}", parameter.log ? "median" : "mean", value_at(0)));
    }
  } else if (const auto step = distribution.find("step")) {
    step->fail(fmt::format(
        "a {} with a step needs a first and a last value; add within: [LOW, HIGH].", key));
  } else {
    parameter.low = value_at(-kDefaultDeviations);
    parameter.high = value_at(kDefaultDeviations);
    if (parameter.log && (parameter.low == 0 || parameter.high > kLargestEnd)) {
      shape.fail("the values would not fit a float; give the logarithm's mean and deviation.");
    }
  }
  read_step(distribution, parameter);
  read_rounding(distribution, parameter);
  return parameter;
}

}  // namespace

std::int64_t Parameter::count() const {
  return step == 0 ? 0 : std::llround((high - low) / step) + 1;
}

double Parameter::nth(std::int64_t index) const {
  const double offset = static_cast<double>(index) * step;
  if (kind == Kind::kInteger || kind == Kind::kChoice || index == 0) return low + offset;
  return sum_in_decimal(low, offset);
}

double Parameter::at(double position) const {
  if (!probabilities.empty()) {
    std::size_t option = 0;
    while (option + 1 < probabilities.size() && position >= probabilities[option]) {
      position -= probabilities[option++];
    }
    return static_cast<double>(option);
  }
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
  distribution.allow_keys({"uniform", "step", "log", "round"});
  return parse_range(distribution, "uniform", {});
}

Parameter parse_loguniform(const Field& distribution) {
  distribution.allow_keys({"loguniform", "step", "round"});
  return parse_range(distribution, "loguniform", {.log = true});
}

Parameter parse_int(const Field& distribution) {
  distribution.allow_keys({"int", "step", "log"});
  return parse_range(distribution, "int", {.kind = Parameter::Kind::kInteger, .step = 1});
}

Parameter parse_normal(const Field& distribution) {
  return parse_bell(distribution, "normal", {.kind = Parameter::Kind::kNormal});
}

Parameter parse_lognormal(const Field& distribution) {
  return parse_bell(distribution, "lognormal", {.kind = Parameter::Kind::kNormal, .log = true});
}

Parameter parse_betavariate(const Field& distribution) {
  distribution.allow_keys({"betavariate", "round"});
  const std::vector<Field> shape =
      read_pair(distribution.at("betavariate"), "the two shape parameters, as in [2, 5]");
  Parameter parameter{.kind = Parameter::Kind::kBeta, .high = 1};
  parameter.alpha = shape[0].number(kLeastBetaShape, kMostBetaShape);
  parameter.beta = shape[1].number(kLeastBetaShape, kMostBetaShape);
  read_rounding(distribution, parameter);
  return parameter;
}

Parameter parse_choice(const Field& distribution, std::size_t options) {
  distribution.allow_keys({"choice", "probabilities"});
  Parameter parameter{
      .kind = Parameter::Kind::kChoice, .high = static_cast<double>(options - 1), .step = 1};
  if (const auto given = distribution.find("probabilities")) {
    parameter.probabilities = read_probabilities(*given, options);
  }
  return parameter;
}

}  // namespace rung
