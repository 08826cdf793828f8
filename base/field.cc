#include "base/field.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace rung {
namespace {

template <typename Number>
void require_within(const Field& field, Number value, Number low, Number high) {
  if (value < low) field.expected(fmt::format("{} or more", low));
  if (value > high) field.expected(fmt::format("at most {}", high));
}

}  // namespace

std::string pointer_to(std::string_view parent, std::string_view key) {
  std::string pointer = std::string(parent) + '/';
  for (const char c : key) pointer += c == '~' ? "~0" : c == '/' ? "~1" : std::string(1, c);
  return pointer;
}

void Field::require_mapping() const {
  if (!value_->is_object()) expected("a mapping, such as {key: value}");
}

std::optional<Field> Field::find(std::string_view key) const {
  require_mapping();
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return Field(*found, pointer_to(pointer_, key), std::string(key));
}

Field Field::at(std::string_view key) const {
  if (auto found = find(key)) return *found;
  fail(fmt::format("{} has no '{}'; add it.", name_, key));
}

std::vector<Field> Field::members() const {
  require_mapping();
  std::vector<Field> members;
  for (auto it = value_->begin(); it != value_->end(); ++it) {
    members.emplace_back(it.value(), pointer_to(pointer_, it.key()), it.key());
  }
  return members;
}

void Field::allow_keys(const std::vector<std::string_view>& keys) const {
  for (const Field& member : members()) {
    if (std::ranges::find(keys, member.name()) != keys.end()) continue;
    member.fail(fmt::format("unknown key '{}' in {}; {}", member.name(), name_,
                            suggestion(member.name(), keys)));
  }
}

std::vector<Field> Field::elements() const {
  if (!value_->is_array()) expected("a list, such as [a, b]");
  std::vector<Field> elements;
  elements.reserve(value_->size());
  for (std::size_t i = 0; i < value_->size(); ++i) {
    elements.emplace_back((*value_)[i], fmt::format("{}/{}", pointer_, i),
                          fmt::format("{}[{}]", name_, i));
  }
  return elements;
}

std::vector<Field> Field::at_least_one(std::string_view expectation) const {
  if (!value_->is_array()) return {*this};
  if (value_->empty()) expected(expectation);
  return elements();
}

std::string Field::text() const {
  if (!value_->is_string())
    expected(value_->is_structured() ? "text" : "text, so put it in quotes");
  return value_->get<std::string>();
}

std::string Field::one_of(const std::vector<std::string_view>& choices) const {
  if (!value_->is_string()) expected(fmt::format("one of {}", fmt::join(choices, ", ")));
  std::string choice = text();
  if (std::ranges::find(choices, choice) == choices.end()) {
    fail(fmt::format("unknown {} '{}'; {}", name_, choice, suggestion(choice, choices)));
  }
  return choice;
}

bool Field::boolean() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

double Field::number(double low, double high) const {
  if (!value_->is_number() || !std::isfinite(value_->get<double>())) expected("a number");
  require_within(*this, value_->get<double>(), low, high);
  return value_->get<double>();
}

std::int64_t Field::integer(std::int64_t low, std::int64_t high) const {
  // 1e3 is a fair way to write a count.
  const bool whole = value_->is_number_float() && std::abs(value_->get<double>()) < 0x1p53 &&
                     std::trunc(value_->get<double>()) == value_->get<double>();
  if (!value_->is_number_integer() && !whole) expected("a whole number");
  require_within(*this, value_->get<std::int64_t>(), low, high);
  return value_->get<std::int64_t>();
}

int Field::integer_or(std::string_view key, int usual, int low, int high) const {
  const auto field = find(key);
  return field ? static_cast<int>(field->integer(low, high)) : usual;
}

void Field::fail(const std::string& message) const { throw FieldError(pointer_, message); }

void Field::expected(std::string_view expectation) const {
  const std::string found = value_->is_null() ? "empty" : shortened(to_text(*value_), 60);
  const bool quoted = value_->is_string() && expectation.ends_with("number") &&
                      found.find_first_not_of("\"0123456789.eE+-") == std::string::npos;
  fail(fmt::format("{} is {}; it must be {}{}.", name_, found, expectation,
                   quoted ? ", without quotes" : ""));
}

}  // namespace rung
