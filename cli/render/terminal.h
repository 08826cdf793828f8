#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace rung::cli {

enum class Ink { kPlain, kBold, kFaint, kAccent, kAlarm };

struct Span {
  std::string text;  // Any text: it is made printable when drawn.
  Ink ink = Ink::kPlain;
};
using Line = std::vector<Span>;

struct WindowSize {
  int columns = 80;
  int rows = 24;
};

// A stream on which a panel of lines can be redrawn in place, below what has scrolled by. For one
// thread at a time. Failures to write are ignored: a closed window must not end a sweep.
class Terminal {
 public:
  explicit Terminal(std::FILE* stream) : stream_(stream) {}
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  // Erases the panel.
  ~Terminal();

  // False for a pipe, a file, a dumb terminal or a job in the background.
  bool can_redraw() const;
  WindowSize size() const;

  // Replaces the panel, cut to fit the window. Without colour if NO_COLOR is set.
  void draw(const std::vector<Line>& panel);
  // Prints a line that stays, above the panel.
  void print(const std::string& text);

 private:
  void write(const std::string& bytes) const;

  std::FILE* stream_;
  std::string panel_;
};

// Whether the locale promises that characters beyond ASCII will show.
bool locale_is_utf8();

}  // namespace rung::cli
