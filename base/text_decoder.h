#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace rung {

// Turns the bytes of one file into UTF-8, block by block. The file is what its byte-order mark
// says, or UTF-8. Any other file is in `other_encoding`, if that is given: nothing is guessed.
class TextDecoder {
 public:
  // Throws InputError if iconv knows no such encoding.
  explicit TextDecoder(const std::string& other_encoding = "");

  // Moves characters from the front of `bytes` to the end of `text`. Returns false if it stops at
  // bytes that are no character. Unless `is_last`, it may leave some for the next call.
  bool decode(std::string& bytes, bool is_last, std::string& text);

 private:
  using Converter = std::unique_ptr<void, int (*)(void*)>;

  static Converter open(const std::string& encoding);
  void choose_converter(std::string& bytes, bool is_last);

  Converter converter_;  // Null while the text is ASCII, which does not show its encoding.
  Converter other_;
  bool is_at_start_ = true;
};

// Each of \n, \r\n and \r counts as one.
std::int64_t count_line_breaks(std::string_view text);

// The text of a file that has no `encoding` to name. Throws InputError, with the line, unless it is
// UTF-8 or has a byte-order mark.
std::string decode_file(std::string bytes, std::string_view file_name);

}  // namespace rung
