#include "scheduler/spec/wandb/parameters.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/lists.h"
#include "scheduler/search/space.h"

namespace rung {
namespace {

enum class WandbShape {
  kConstant,
  kCategorical,
  kInteger,
  kUniform,
  kLogOfValues,
  kLogOfExponents,
  kLogOfNegatedExponents,
  kNormal,
  kLogNormal,
  kBeta,
};

struct WandbDistribution {
  std::string_view name;
  WandbShape shape;
  std::array<std::string_view, 3> keys;

  bool takes(std::string_view key) const { return std::ranges::count(keys, key) > 0; }
  bool is_discrete() const {
    return takes("value") || takes("values") || takes("q") || shape == WandbShape::kInteger;
  }
};

// If log(1/X) is uniform then so is log(X): the inverse forms are log-uniform too.
constexpr auto kWandbDistributions = std::to_array<WandbDistribution>({
    {"constant", WandbShape::kConstant, {"value"}},
    {"categorical", WandbShape::kCategorical, {"values", "probabilities"}},
    {"categorical_w_probabilities", WandbShape::kCategorical, {"values", "probabilities"}},
    {"int_uniform", WandbShape::kInteger, {"min", "max"}},
    {"uniform", WandbShape::kUniform, {"min", "max"}},
    {"q_uniform", WandbShape::kUniform, {"min", "max", "q"}},
    {"log_uniform", WandbShape::kLogOfExponents, {"min", "max"}},
    {"q_log_uniform", WandbShape::kLogOfExponents, {"min", "max", "q"}},
    {"log_uniform_values", WandbShape::kLogOfValues, {"min", "max"}},
    {"q_log_uniform_values", WandbShape::kLogOfValues, {"min", "max", "q"}},
    {"inv_log_uniform", WandbShape::kLogOfNegatedExponents, {"min", "max"}},
    {"inv_log_uniform_values", WandbShape::kLogOfValues, {"min", "max"}},
    {"normal", WandbShape::kNormal, {"mu", "sigma"}},
    {"q_normal", WandbShape::kNormal, {"mu", "sigma", "q"}},
    {"log_normal", WandbShape::kLogNormal, {"mu", "sigma"}},
    {"q_log_normal", WandbShape::kLogNormal, {"mu", "sigma", "q"}},
    {"beta", WandbShape::kBeta, {"a", "b"}},
    {"q_beta", WandbShape::kBeta, {"a", "b", "q"}},
});

// Beyond it, e^x is outside the ranges that a space takes.
constexpr double kLargestExponent = 690;

std::string implied_distribution(const Field& parameter) {
  const Json& given = parameter.json();
  if (given.contains("values")) return "categorical";
  if (given.contains("value")) return "constant";
  if (!given.contains("min") && !given.contains("max")) {
    parameter.fail(
        fmt::format("{} has no values; add value, values, min and max, or a "
                    "distribution.",
                    parameter.name()));
  }
  const bool whole = parameter.at("min").json().is_number_integer() &&
                     parameter.at("max").json().is_number_integer();
  return whole ? "int_uniform" : "uniform";
}

const WandbDistribution& distribution_of(const Field& parameter) {
  const auto names = transformed(kWandbDistributions, &WandbDistribution::name);
  const auto given = parameter.find("distribution");
  const std::string name = given ? given->one_of(names) : implied_distribution(parameter);
  return *std::ranges::find(kWandbDistributions, name, &WandbDistribution::name);
}

// A space would look for distributions inside a mapping.
Json as_space_constant(const Json& value) {
  return value.is_object() ? Json{{"value", value}} : value;
}

Json positive_or_one(const Field& parameter, std::string_view key) {
  const auto field = parameter.find(key);
  if (field && field->number() <= 0) field->expected("above 0");
  return field ? field->json() : Json(1);
}

Json min_and_max(const Field& parameter) {
  const Field low = parameter.at("min"), high = parameter.at("max");
  if (low.number() > high.number()) {
    low.expected(fmt::format("at most max, which is {}", to_text(high.json())));
  }
  return Json::array({low.json(), high.json()});
}

Json mu_and_sigma(const Field& parameter) {
  const auto mu = parameter.find("mu");
  return Json::array({mu ? mu->number() : 0.0, positive_or_one(parameter, "sigma")});
}

class WandbParameters {
 public:
  WandbParameters(bool for_grid, WandbTranslation& out) : for_grid_(for_grid), out_(out) {}

  // `pointer` is where the result will lie in the sweep.
  Json members(const Field& parameters, const std::string& pointer) {
    Json mapping = Json::object();
    for (const Field& member : parameters.members()) {
      const std::string child = pointer_to(pointer, member.name());
      out_.origins[child] = member.pointer();
      mapping[member.name()] = parameter(member, child);
    }
    return mapping;
  }

 private:
  Json parameter(const Field& field, const std::string& pointer) {
    if (!field.json().is_object()) {
      field.expected(fmt::format("a mapping, such as {{{}: ...}}",
                                 field.json().is_array() ? "values" : "value"));
    }
    if (const auto inner = field.find("parameters")) {
      field.allow_keys({"parameters"});
      return nested(*inner, pointer);
    }
    for (const Field& member : field.members()) {
      if (!member.json().is_object() || member.name() == "value") continue;
      if (member.name() == "values") member.expected("a list, such as [a, b]");
      member.fail(fmt::format("to nest {} in {}, put it under a `parameters` key.", member.name(),
                              field.name()));
    }
    field.allow_keys({"distribution", "value", "values", "probabilities", "min", "max", "q", "mu",
                      "sigma", "a", "b", "parameters"});
    const WandbDistribution& distribution = distribution_of(field);
    for (const Field& member : field.members()) {
      if (member.name() == "distribution" || distribution.takes(member.name())) continue;
      out_.warn(member, fmt::format("{} has no effect on {}, whose distribution is {}.",
                                    member.name(), field.name(), distribution.name));
    }
    Json translated = unrounded(field, distribution);
    if (distribution.takes("q")) translated["round"] = positive_or_one(field, "q");
    return for_grid_ ? in_grid(field, distribution, std::move(translated)) : translated;
  }

  Json nested(const Field& parameters, const std::string& pointer) {
    const bool escaped =
        std::ranges::any_of(parameters.members(), Space::is_reserved, &Field::name);
    Json mapping = members(parameters, escaped ? pointer + "/mapping_of" : pointer);
    if (escaped) return {{"mapping_of", mapping}};
    // A bare constant could pass for a misspelt distribution, as in {choices: [1, 2]}.
    for (Json& member : mapping) {
      if (!member.is_object()) member = Json{{"value", member}};
    }
    return mapping;
  }

  Json unrounded(const Field& field, const WandbDistribution& distribution) {
    switch (distribution.shape) {
      case WandbShape::kConstant:
        return as_space_constant(field.json().contains("value") ? field.json()["value"]
                                                                : field.at("value").json());
      case WandbShape::kCategorical:
        return categorical(field);
      case WandbShape::kInteger:
        min_and_max(field);
        return {{"int", {field.at("min").integer(), field.at("max").integer()}}};
      case WandbShape::kUniform:
        return {{"uniform", min_and_max(field)}};
      case WandbShape::kLogOfValues:
        if (field.at("min").number() <= 0) {
          field.at("min").expected(
              fmt::format("above 0, as {} takes values and not exponents", distribution.name));
        }
        return {{"loguniform", min_and_max(field)}};
      case WandbShape::kLogOfExponents:
      case WandbShape::kLogOfNegatedExponents:
        return {{"loguniform", powers_of_e(field, distribution)}};
      case WandbShape::kNormal:
        return {{"normal", mu_and_sigma(field)}};
      case WandbShape::kLogNormal:
        return {{"lognormal", mu_and_sigma(field)}};
      case WandbShape::kBeta:
        break;
    }
    return {{"betavariate", {positive_or_one(field, "a"), positive_or_one(field, "b")}}};
  }

  Json powers_of_e(const Field& field, const WandbDistribution& distribution) {
    const Json exponents = min_and_max(field);
    const double least = exponents[0], most = exponents[1];
    const std::string advice = fmt::format(
        "If min and max are the values themselves, write {}_values.", distribution.name);
    if (std::max(-least, most) > kLargestExponent) {
      field.fail(fmt::format("{} takes exponents, and those of {} are too large. {}",
                             distribution.name, field.name(), advice));
    }
    const bool negated = distribution.shape == WandbShape::kLogOfNegatedExponents;
    const double low = std::exp(negated ? -most : least), high = std::exp(negated ? -least : most);
    // A learning rate "from 1e-4 to 0.1" is a common slip, which W&B takes literally too.
    if (least > 0 && (least < 0.5 || most >= 32)) {
      out_.warn(field, fmt::format("{} takes exponents, so {} runs from {:g} to {:g}. {}",
                                   distribution.name, field.name(), low, high, advice));
    }
    return Json::array({low, high});
  }

  Json categorical(const Field& field) {
    const Field list = field.at("values");
    const std::vector<Field> values = list.elements();
    if (values.empty()) list.expected("a list of one value or more");
    const auto odds = field.find("probabilities");
    if (odds && odds->elements().size() != values.size()) {
      odds->expected(fmt::format("a list of {}, one for each value", values.size()));
    }
    if (odds && for_grid_) out_.warn(*odds, "probabilities have no effect on a grid.");
    const bool weighted = odds && !for_grid_;
    const std::vector<Field> shares = weighted ? odds->elements() : std::vector<Field>();

    Json options = Json::array(), probabilities = Json::array();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Json option = as_space_constant(values[i].json());
      // W&B's grid runs a repeated value once.
      if (for_grid_ && std::ranges::find(options, option) != options.end()) continue;
      if (weighted && shares[i].number(0, 1) == 0) continue;
      options.push_back(option);
      if (weighted) probabilities.push_back(shares[i].json());
    }
    if (options.empty()) odds->fail("the probabilities add up to 0; make that 1.");
    if (!weighted) return {{"choice", options}};
    return {{"choice", options}, {"probabilities", probabilities}};
  }

  // In a grid, W&B does not round q_uniform but steps from its min.
  Json in_grid(const Field& field, const WandbDistribution& distribution, Json translated) {
    if (!distribution.is_discrete()) {
      field.fail(
          fmt::format("a grid cannot list every value of {}, which is {}; give it values, "
                      "or use method: random.",
                      field.name(), distribution.name));
    }
    if (distribution.name != "q_uniform") return translated;
    const Json range = translated["uniform"], step = translated["round"];
    const double steps = (range[1].get<double>() - range[0].get<double>()) / step.get<double>();
    if (steps < 1 - 1e-9) return range[0];
    if (std::abs(steps - std::round(steps)) < 1e-9) {
      out_.warn(field, fmt::format("the grid includes the max of {}, which W&B's leaves out.",
                                   field.name()));
    }
    const bool whole =
        range[0].is_number_integer() && range[1].is_number_integer() && step.is_number_integer();
    return {{whole ? "int" : "uniform", range}, {"step", step}};
  }

  bool for_grid_;
  WandbTranslation& out_;
};

}  // namespace

Json translate_wandb_parameters(const Field& parameters, bool for_grid, WandbTranslation& out) {
  return WandbParameters(for_grid, out).members(parameters, "/space");
}

}  // namespace rung
