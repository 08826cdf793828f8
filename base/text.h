#pragma once

#include <fmt/ranges.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rung {

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word,
                                   const std::vector<std::string_view>& candidates);

// "did you mean 'x'?", or else "use one of a, b, c."
std::string suggestion(std::string_view word, const std::vector<std::string_view>& candidates);

// Text that cannot steer a terminal: control characters other than newline and tab, and bytes that
// are not UTF-8, are shown as \xNN.
std::string printable(std::string_view text);

bool is_utf8(std::string_view text);

// At most `width` characters, ending in "..." if cut.
std::string shortened(std::string_view text, std::size_t width);

// The start of a cell or a name, for a message: shortened and printable.
std::string excerpt(std::string_view text);

// The number of UTF-8 characters.
std::size_t character_count(std::string_view text);

// Of ASCII letters only.
std::string lower_case(std::string_view text);

// False for empty text.
bool is_digits(std::string_view text);

// Nothing unless the whole of `text` is such a number. An integer may be given a `base`.
template <typename Number, typename... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string without_trailing(std::string_view text, std::string_view characters);

// The pieces between separators. A separator at the very end begins no piece.
std::vector<std::string> split_at(std::string_view text, char separator);

template <typename Range>
std::string joined(const Range& range, std::string_view separator = ", ") {
  return fmt::to_string(fmt::join(range, separator));
}

// One word for a POSIX shell, quoted only if it has to be.
std::string shell_quoted(std::string_view word);

// "1 trial", "2 trials".
std::string counted(std::int64_t count, std::string_view noun);
// "512 B", "1.5 MiB".
std::string format_bytes(std::uint64_t bytes);
// "4.2 s", "3m 05s", "2h 10m".
std::string format_duration(double seconds);

// As decode_file, for a file of which only some words matter: each byte that is no character
// becomes U+FFFD, and is no fault.
std::string decode_text(std::string_view bytes);

}  // namespace rung
