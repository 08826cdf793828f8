#pragma once

#include <string>
#include <string_view>

#include "storage/catalog/records.h"

namespace rung {

// The part of a failed attempt's output that explains the failure.
struct FailureOutput {
  std::string text;
  bool is_traceback = false;
};

// The whole traceback of the exception that the attempt's error names, with those that it is
// chained to. A program may also print exceptions that it handles, so if the error names none, as
// when the process was killed, this is only the last few lines.
FailureOutput failure_output(std::string_view printed, const AttemptRecord& attempt);

}  // namespace rung
