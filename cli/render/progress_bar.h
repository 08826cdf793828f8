#pragma once

#include <string>

namespace rung::cli {

// One line on standard error, if that is a terminal. It wipes itself when it goes. Failures to
// write are ignored: a closed window must not end the work.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // From 0 to 1.
  void show(double fraction);

 private:
  std::string label_;
  bool on_terminal_;
  int shown_percent_ = -1;
};

}  // namespace rung::cli
