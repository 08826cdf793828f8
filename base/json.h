#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace rung {

// Keys keep the order in which the user wrote them.
using Json = nlohmann::ordered_json;

// JSON has no non-finite numbers; rung spells them "nan", "inf" and "-inf".
Json number_to_json(double value);
double number_from_json(const Json& value);

// Null for empty text.
Json text_or_null(std::string_view text);

// Never throws: bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string to_text(const Json& value, int indent = -1);

// Throws InputError, naming `origin`, if the text is malformed or nested over 100 deep.
Json parse_json(std::string_view text, std::string_view origin);

}  // namespace rung
