#include "base/text_decoder.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/errors.h"
#include "base/text.h"

// The C library's. Where GNU libiconv is installed, as by conda, its <iconv.h> hides the system's
// and redirects these to a library of a megabyte, which every package would have to carry.
extern "C" {
void* iconv_open(const char* to, const char* from);
std::size_t iconv(void* handle, char** in, std::size_t* unread, char** out, std::size_t* room);
int iconv_close(void* handle);
}

namespace rung {
namespace {

// So much text, from the first byte beyond ASCII on, is not UTF-8 by accident.
constexpr std::size_t kSampleBytes = 1 << 16;

// How much of the front of `bytes` is the same in every encoding. That is none if there are zero
// bytes, as UTF-16 makes of ASCII.
std::size_t ascii_length(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) return 0;
  const auto is_beyond = [](unsigned char c) { return c >= 0x80; };
  return std::ranges::find_if(bytes, is_beyond) - bytes.begin();
}

bool reads_as_utf8(std::string_view bytes, bool is_whole) {
  // A block may end within a character.
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  while (!is_whole && !bytes.empty() && !is_ascii(bytes.back())) bytes.remove_suffix(1);
  return is_utf8(bytes) && bytes.find('\0') == std::string_view::npos;
}

}  // namespace

TextDecoder::TextDecoder(const std::string& other_encoding)
    : converter_(nullptr, nullptr),
      other_(other_encoding.empty() ? Converter(nullptr, nullptr) : open(other_encoding)) {}

TextDecoder::Converter TextDecoder::open(const std::string& encoding) {
  void* const handle = ::iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(handle) == -1) {
    throw InputError(
        "'{}' is no encoding that this system knows; `iconv --list` has their names, such as "
        "windows-1252, latin1 and shift_jis.",
        excerpt(encoding));
  }
  return {handle, &::iconv_close};
}

void TextDecoder::choose_converter(std::string& bytes, bool is_last) {
  using namespace std::string_view_literals;
  const auto has_mark = [&](std::string_view mark) {
    return is_at_start_ && bytes.starts_with(mark);
  };
  if (has_mark("\xFF\xFE\0\0"sv) || has_mark("\0\0\xFE\xFF"sv)) {
    converter_ = open("UTF-32");
  } else if (has_mark("\xFF\xFE") || has_mark("\xFE\xFF")) {
    converter_ = open("UTF-16");
  } else if (has_mark("\xEF\xBB\xBF")) {
    bytes.erase(0, 3);
    converter_ = open("UTF-8");
  } else if (!other_ || reads_as_utf8(bytes, is_last)) {
    converter_ = open("UTF-8");
  } else {
    converter_ = std::move(other_);
  }
}

bool TextDecoder::decode(std::string& bytes, bool is_last, std::string& text) {
  if (!converter_) {
    const std::size_t ascii = ascii_length(bytes);
    is_at_start_ &= ascii == 0;
    text.append(bytes, 0, ascii);
    bytes.erase(0, ascii);
    if (bytes.empty() || (!is_last && bytes.size() < kSampleBytes)) return true;
    choose_converter(bytes, is_last);
  }
  char* in = bytes.data();
  std::size_t unread = bytes.size();
  int failure = E2BIG;
  while (failure == E2BIG) {
    constexpr std::size_t kLongestCharacter = 16;
    std::size_t room = unread + kLongestCharacter;
    text.resize(text.size() + room);
    char* out = text.data() + text.size() - room;
    failure = ::iconv(converter_.get(), &in, &unread, &out, &room) == SIZE_MAX ? errno : 0;
    text.resize(text.size() - room);
  }
  bytes.erase(0, bytes.size() - unread);
  return failure == 0 || (failure == EINVAL && !is_last);
}

std::int64_t count_line_breaks(std::string_view text) {
  std::int64_t breaks = 0;
  char previous = 0;
  for (const char c : text) {
    if (c == '\r' || (c == '\n' && previous != '\r')) ++breaks;
    previous = c;
  }
  return breaks;
}

std::string decode_file(std::string bytes, std::string_view file_name) {
  std::string text;
  if (TextDecoder().decode(bytes, /*is_last=*/true, text)) return text;
  throw InputError("{}:{}: this line is not UTF-8; save the file as UTF-8.", file_name,
                   count_line_breaks(text) + 1);
}

}  // namespace rung
