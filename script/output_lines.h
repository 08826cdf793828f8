#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace rung {

// One line of a program's output as a terminal would show it: without colours or cursor movements.
struct OutputLine {
  std::string text;
  bool redrawn = false;  // One state of a line that is drawn again and again, as a progress bar is.
  bool final = false;    // A newline ended it.
};

// Cuts a stream of output into lines, in bounded memory.
class OutputLines {
 public:
  using Listener = std::function<void(const OutputLine&)>;

  explicit OutputLines(Listener listener) : listener_(std::move(listener)) {}

  void feed(std::string_view bytes);
  // The output has ended, perhaps without a newline.
  void finish() { feed("\n"); }

 private:
  enum class Escape { kNone, kBegun, kControl, kText };

  bool skip_escape(char c);
  void emit(bool final);

  Listener listener_;
  OutputLine line_;
  Escape escape_ = Escape::kNone;
  bool after_return_ = false;
};

}  // namespace rung
