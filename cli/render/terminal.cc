#include "cli/render/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/machine.h"
#include "base/text.h"

namespace rung::cli {
namespace {

constexpr const char* kEraseBelow = "\r\x1b[J";
constexpr std::array kInkCodes = {"", "\x1b[1m", "\x1b[2m", "\x1b[36m", "\x1b[31m"};

std::string fitted(const Line& line, std::size_t room, bool colour) {
  std::string bytes;
  for (auto [text, ink] : line) {
    std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
    text = shortened(printable(text), room);
    room -= character_count(text);
    bytes +=
        colour && ink != Ink::kPlain ? kInkCodes[static_cast<int>(ink)] + text + "\x1b[0m" : text;
  }
  return bytes;
}

}  // namespace

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = environment_variable(name);
    if (!locale.empty()) return locale.ends_with("UTF-8") || locale.ends_with("utf8");
  }
  return false;
}

Terminal::~Terminal() {
  if (!panel_.empty() && can_redraw()) write(kEraseBelow);
}

bool Terminal::can_redraw() const {
  const int fd = ::fileno(stream_);
  if (::isatty(fd) == 0 || environment_variable("TERM") == "dumb") return false;
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground <= 0 || foreground == ::getpgrp();
}

WindowSize Terminal::size() const {
  winsize window{};
  ::ioctl(::fileno(stream_), TIOCGWINSZ, &window);
  if (window.ws_col == 0 || window.ws_row == 0) return {};
  return {window.ws_col, window.ws_row};
}

void Terminal::draw(const std::vector<Line>& panel) {
  const auto [columns, rows] = size();
  const bool colour = environment_variable("NO_COLOR").empty();
  const std::size_t count = std::min<std::size_t>(panel.size(), std::max(1, rows - 1));
  // Wrapping is off meanwhile, since some characters are two columns wide. The cursor ends above
  // the panel: so a resized window or another program's output cannot make the next erase go
  // astray.
  panel_ = "\r\x1b[?7l";
  for (std::size_t i = 0; i < count; ++i) {
    panel_ += fitted(panel[i], columns - 1, colour) + "\x1b[K\n";
  }
  panel_ += fmt::format("\x1b[J\x1b[?7h\x1b[{}A", count);
  write(panel_);
}

void Terminal::print(const std::string& text) {
  if (!panel_.empty() && !can_redraw()) panel_.clear();
  write((panel_.empty() ? "" : kEraseBelow) + printable(text) + '\n' + panel_);
}

void Terminal::write(const std::string& bytes) const {
  std::fwrite(bytes.data(), 1, bytes.size(), stream_);
  std::fflush(stream_);
}

}  // namespace rung::cli
