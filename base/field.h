#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/json.h"

namespace rung {

// A fault at one place in a settings document. Whoever knows the document's source turns the JSON
// pointer into a file and line (see YamlDocument::locate).
class FieldError : public InputError {
 public:
  FieldError(std::string pointer, const std::string& message)
      : InputError(message), pointer_(std::move(pointer)) {}
  const std::string& pointer() const { return pointer_; }

 private:
  std::string pointer_;
};

// Appends one key to a JSON pointer, escaped.
std::string pointer_to(std::string_view parent, std::string_view key);

// A typed view of one value in a settings document, which must outlive it. Every accessor throws a
// FieldError that says what was expected and what was found.
class Field {
 public:
  explicit Field(const Json& value, std::string pointer = "", std::string name = "the file")
      : value_(&value), pointer_(std::move(pointer)), name_(std::move(name)) {}

  const Json& json() const { return *value_; }
  const std::string& pointer() const { return pointer_; }
  // The key this value stands under.
  const std::string& name() const { return name_; }

  // Mappings. A key with an empty value counts as absent for `find` and `at`.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;
  std::vector<Field> members() const;
  // Refuses any other key, suggesting the nearest.
  void allow_keys(const std::vector<std::string_view>& keys) const;

  std::vector<Field> elements() const;
  // The same, but a lone string stands for a list of one.
  std::vector<Field> one_or_more() const {
    return value_->is_string() ? std::vector{*this} : elements();
  }

  // As `elements`, but anything else stands for a list of one. An empty list is refused, as by
  // `expected`.
  std::vector<Field> at_least_one(std::string_view expectation) const;

  std::string text() const;
  // The same, where YAML may have read a name such as 7 as a number.
  std::string scalar_text() const { return value_->is_number() ? to_text(*value_) : text(); }
  std::string one_of(const std::vector<std::string_view>& choices) const;
  bool boolean() const;
  // Finite, and within the bounds, both included.
  double number(double low = std::numeric_limits<double>::lowest(),
                double high = std::numeric_limits<double>::max()) const;
  std::int64_t integer(std::int64_t low = std::numeric_limits<std::int64_t>::min(),
                       std::int64_t high = std::numeric_limits<std::int64_t>::max()) const;

  // The integer under `key`, or `usual` if there is none.
  int integer_or(std::string_view key, int usual, int low, int high) const;

  [[noreturn]] void fail(const std::string& message) const;
  // Fails with "NAME is VALUE; it must be EXPECTATION."
  [[noreturn]] void expected(std::string_view expectation) const;

 private:
  void require_mapping() const;

  const Json* value_;
  std::string pointer_;
  std::string name_;
};

}  // namespace rung
