#include "dashboard/failure_output.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "base/text.h"

namespace rung {
namespace {

constexpr std::size_t kLastLines = 20;

// Lines, by their index.
struct Traceback {
  std::size_t start = 0;  // That of the first traceback in its chain.
  std::size_t end = 0;    // The line that names the exception.
  std::string_view exception;
};

// PyTorch leads each line of a rank's traceback with "[rank0]: ".
std::string_view without_rank(std::string_view line) {
  const std::size_t close = line.starts_with("[rank") ? line.find("]:") : std::string_view::npos;
  return close == std::string_view::npos ? line : line.substr(std::min(line.size(), close + 3));
}

// It may begin on the line of a progress bar. Others are part of an exception's message: a data
// loader's "Original Traceback", and the members of a group.
bool begins_traceback(std::string_view line) {
  if (!line.ends_with("Traceback (most recent call last):")) return false;
  return !line.starts_with("Original ") && !line.starts_with("    | ");
}

bool chains_tracebacks(std::string_view line) {
  return line.starts_with("During handling of the above exception") ||
         line.starts_with("The above exception was the direct cause");
}

// "torch.OutOfMemoryError: CUDA ..." gives "OutOfMemoryError". A frame's lines are indented, and
// give nothing. A group's traceback has a margin.
std::string_view exception_in(std::string_view line) {
  if (line.starts_with("  | ")) line.remove_prefix(4);
  const std::string_view type = line.substr(0, line.find_first_of(": "));
  return type.substr(type.rfind('.') + 1);
}

std::vector<Traceback> tracebacks_in(const std::vector<std::string>& lines) {
  std::vector<Traceback> found;
  bool is_chained = false;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string_view line = without_rank(lines[index]);
    if (begins_traceback(line)) {
      found.push_back(
          {.start = std::exchange(is_chained, false) ? found.back().start : index, .end = index});
    } else if (!found.empty()) {
      is_chained = chains_tracebacks(line) || (is_chained && line.empty());
      if (!found.back().exception.empty()) continue;
      found.back().end = index;
      found.back().exception = exception_in(line);
    }
  }
  return found;
}

}  // namespace

FailureOutput failure_output(std::string_view printed, const AttemptRecord& attempt) {
  const std::vector<std::string> lines = split_at(without_trailing(printed, "\n"), '\n');
  const auto from = [&](std::size_t start) {
    return joined(std::span(lines).subspan(start), "\n");
  };
  std::size_t start = lines.size() - std::min(lines.size(), kLastLines);
  const std::vector<Traceback> tracebacks = tracebacks_in(lines);
  for (const Traceback& traceback : tracebacks | std::views::reverse) {
    if (!traceback.exception.empty() &&
        attempt.error.find(traceback.exception) != std::string::npos) {
      return {from(traceback.start), true};
    }
  }
  if (tracebacks.empty() || tracebacks.back().end < start) return {from(start)};
  // The last lines hold either all of a traceback or none of it. A program that went on after one,
  // and did not end with an error of its own, has handled it.
  const Traceback& last = tracebacks.back();
  const bool was_handled = attempt.cause != Cause::kError && last.end + 1 < lines.size();
  start = was_handled ? last.end + 1 : std::min(start, last.start);
  return {from(start)};
}

}  // namespace rung
