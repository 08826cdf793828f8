#include "scheduler/expression/operations.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

// Up to here a double holds every integer, so one kind of arithmetic serves for both.
constexpr double kLargestExactInteger = 0x1p53;

std::string shown(const Json& value) { return shortened(to_text(value), 40); }

double number_in(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number()) throw InputError("{} is not a number", shown(value));
  return value.get<double>();
}

Json as_float(double number) {
  if (!std::isfinite(number)) throw InputError("the result is not a finite number");
  return number;
}

Json as_integer(double number) {
  if (!(std::abs(number) < kLargestExactInteger)) throw InputError("the integer is too large");
  return static_cast<std::int64_t>(number);
}

Json arithmetic(std::string_view sign, const Json& left, const Json& right) {
  const double a = number_in(left), b = number_in(right);
  const bool whole = !left.is_number_float() && !right.is_number_float();
  const auto result = whole ? as_integer : as_float;
  if (sign == "+") return result(a + b);
  if (sign == "-") return result(a - b);
  if (sign == "*") return result(a * b);
  if (sign == "**") return b < 0 ? as_float(std::pow(a, b)) : result(std::pow(a, b));
  if (b == 0) throw InputError("it divides by zero");
  if (sign == "/") return as_float(a / b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return result(sign == "%" ? remainder : std::round((a - remainder) / b));
}

const Json::array_t& list_in(const Json& value) {
  if (!value.is_array()) throw InputError("{} is not a list", shown(value));
  return value.get_ref<const Json::array_t&>();
}

Json element(const Json& list, const Json& index) {
  const auto size = static_cast<double>(list_in(list).size());
  const double place = number_in(index);
  if (index.is_number_float() || place < -size || place >= size) {
    throw InputError("{} has no element {}", shown(list), shown(index));
  }
  return list[static_cast<std::size_t>(place < 0 ? place + size : place)];
}

Json extreme(std::string_view name, const Json& operands) {
  const Json::array_t& values = list_in(operands.size() == 1 ? operands[0] : operands);
  if (values.empty()) throw InputError("{} needs some numbers", name);
  const double sign = name == "min" ? 1 : -1;
  return *std::ranges::min_element(values, {}, [&](const Json& x) { return sign * number_in(x); });
}

Json sum_of(const Json& list) {
  Json sum = 0;
  for (const Json& value : list_in(list)) sum = arithmetic("+", sum, value);
  return sum;
}

using Function = Json (*)(const Json&);

const std::map<std::string_view, Function>& functions_of_one_value() {
  static const std::map<std::string_view, Function> functions = {
      {"abs", [](const Json& x) { return arithmetic("*", x, number_in(x) < 0 ? -1 : 1); }},
      {"ceil", [](const Json& x) { return as_integer(std::ceil(number_in(x))); }},
      {"exp", [](const Json& x) { return as_float(std::exp(number_in(x))); }},
      {"float", [](const Json& x) { return as_float(number_in(x)); }},
      {"floor", [](const Json& x) { return as_integer(std::floor(number_in(x))); }},
      {"int", [](const Json& x) { return as_integer(std::trunc(number_in(x))); }},
      {"len", [](const Json& x) { return Json(std::ssize(list_in(x))); }},
      {"log", [](const Json& x) { return as_float(std::log(number_in(x))); }},
      {"log10", [](const Json& x) { return as_float(std::log10(number_in(x))); }},
      {"log2", [](const Json& x) { return as_float(std::log2(number_in(x))); }},
      {"round", [](const Json& x) { return as_integer(std::nearbyint(number_in(x))); }},
      {"sqrt", [](const Json& x) { return as_float(std::sqrt(number_in(x))); }},
      {"sum", sum_of}};
  return functions;
}

}  // namespace

std::vector<std::string_view> function_names() {
  std::vector<std::string_view> names = {"min", "max"};
  for (const auto& [name, function] : functions_of_one_value()) names.push_back(name);
  return names;
}

Json apply_operation(std::string_view name, const Json& operands) {
  if (name == "min" || name == "max") return extreme(name, operands);
  if (name == "not") return !truth_of(operands[0]);
  if (name == "[]") return element(operands[0], operands[1]);
  const auto function = functions_of_one_value().find(name);
  if (function == functions_of_one_value().end()) return arithmetic(name, operands[0], operands[1]);
  if (operands.size() != 1) throw InputError("{} takes one value", name);
  return function->second(operands[0]);
}

bool is_related(const Json& left, std::string_view relation, const Json& right) {
  if (relation == "==" || relation == "!=") return (left == right) == (relation == "==");
  if (relation.ends_with("in")) {
    return (std::ranges::count(list_in(right), left) > 0) == (relation == "in");
  }
  const double a = number_in(left), b = number_in(right);
  return a == b ? relation.ends_with('=') : (a < b) == relation.starts_with('<');
}

bool truth_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  throw InputError("{} is neither true nor false; compare it with something", shown(value));
}

}  // namespace rung
