#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"

namespace rung {

// JSON has no non-finite numbers; rung spells them "nan", "inf" and "-inf".
Json number_to_json(double value);
double number_from_json(const Json& value);

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// A string as it is, without quotes, and any other value as JSON.
std::string plain_text(const Json& value);

// Null for empty text.
Json text_or_null(std::string_view text);

// Never throws: bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string to_text(const Json& value, int indent = -1);

// Throws InputError, naming `origin`, if the text is malformed, is nested over 100 deep, or has
// over `most_keys` keys in all. An object takes time to build that grows with the square of its
// keys.
Json parse_json(std::string_view text, std::string_view origin, std::size_t most_keys = SIZE_MAX);

}  // namespace rung
