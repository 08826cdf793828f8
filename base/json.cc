#include "base/json.h"

#include <cmath>
#include <limits>

#include "base/errors.h"

namespace rung {
namespace {

constexpr int kMaxJsonDepth = 100;

// Before a value is built, since that may be slow, and copying or printing one recurses.
void require_bounded(std::string_view text, std::string_view origin, std::size_t most_keys) {
  int depth = 0;
  std::size_t keys = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) {
        throw InputError("{} is nested more than {} deep", origin, kMaxJsonDepth);
      }
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == ':' && ++keys > most_keys) {
      throw InputError("{} has more than {} keys", origin, most_keys);
    }
  }
}

}  // namespace

Json number_to_json(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

double number_from_json(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (value == "inf") return std::numeric_limits<double>::infinity();
  if (value == "-inf") return -std::numeric_limits<double>::infinity();
  throw InputError("{} is not a number", to_text(value));
}

std::string plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

std::string to_text(const Json& value, int indent) {
  std::string text = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  // JSON lets the controls U+0080 to U+009F stand bare, and terminals obey them.
  if (text.find('\xC2') == std::string::npos) return text;
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\xC2' && static_cast<unsigned char>(text[at + 1]) < 0xA0) {
      safe += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else {
      safe += text[at];
    }
  }
  return safe;
}

Json parse_json(std::string_view text, std::string_view origin, std::size_t most_keys) {
  require_bounded(text, origin, most_keys);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw InputError("{} is not valid JSON: {}", origin, error.what());
  }
}

}  // namespace rung
