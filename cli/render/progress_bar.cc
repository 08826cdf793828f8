#include "cli/render/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace rung::cli {

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), on_terminal_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (shown_percent_ >= 0) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::show(double fraction) {
  constexpr int kWidth = 40;
  const int percent = static_cast<int>(fraction * 100);
  if (!on_terminal_ || percent == shown_percent_) return;
  shown_percent_ = percent;
  const std::string line = fmt::format("\r{} [{:<{}}] {:3}%", label_,
                                       std::string(percent * kWidth / 100, '#'), kWidth, percent);
  std::fputs(line.c_str(), stderr);  // Unlike fmt::print, it does not throw.
}

}  // namespace rung::cli
