#pragma once

#include <re2/re2.h>

namespace rung {

// Latin-1 matches any byte, so output need not be valid UTF-8.
inline RE2::Options output_regex() {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  return options;
}

}  // namespace rung
