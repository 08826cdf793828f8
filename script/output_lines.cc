#include "script/output_lines.h"

namespace rung {
namespace {

constexpr std::size_t kLongestOutputLine = 64 << 10;

}  // namespace

bool OutputLines::skip_escape(char c) {
  if (c == '\n') escape_ = Escape::kNone;
  if (c == '\x1b') {
    escape_ = Escape::kBegun;
  } else if (escape_ == Escape::kBegun) {
    escape_ = c == '[' ? Escape::kControl : c == ']' ? Escape::kText : Escape::kNone;
  } else if (escape_ == Escape::kControl) {
    if (c >= '@') escape_ = Escape::kNone;
  } else if (escape_ == Escape::kText) {
    if (c == '\a') escape_ = Escape::kNone;
  } else {
    return false;
  }
  return true;
}

void OutputLines::emit(bool final) {
  line_.final = final;
  line_.redrawn = line_.redrawn || !final;
  if (!line_.text.empty()) listener_(line_);
  // tqdm wipes its bar with spaces to make room for an ordinary line.
  const bool wiped = !line_.text.empty() && line_.text.find_first_not_of(' ') == std::string::npos;
  line_ = {.redrawn = !final && !wiped};
}

void OutputLines::feed(std::string_view bytes) {
  for (const char c : bytes) {
    if (skip_escape(c)) continue;
    // A return is a redraw only once it is known that no newline follows.
    if (after_return_ && c != '\n' && c != '\r' && c != '\b') emit(false);
    after_return_ = c == '\r' || c == '\b';
    if (c == '\n') {
      emit(true);
    } else if (!after_return_ && line_.text.size() < kLongestOutputLine) {
      line_.text += c;
    }
  }
}

}  // namespace rung
