#include "cli/render/logs.h"

#include <fcntl.h>
#include <unistd.h>
#include <chrono>
#include <fstream>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "cli/render/sweep_json.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

constexpr std::size_t kLogBlock = 64 << 10;
constexpr std::chrono::milliseconds kFollowPause{100};

// A progress bar's carriage returns become lines, rather than escapes or a way to hide text.
std::string log_text(std::string_view bytes) {
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!bytes.substr(i).starts_with("\r\n")) text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return printable(text);
}

// Where the last character begins, which the end of a block may have cut in two.
std::size_t last_character_of(std::string_view block) {
  std::size_t start = block.size() - 1;
  while (start + 4 > block.size() && (block[start] & 0xC0) == 0x80) --start;
  return start;
}

// A file that does not exist is an empty string.
void print_as_json_string(const Path& path) {
  fmt::print("\"");
  std::ifstream file(path, std::ios::binary);
  for (std::string block; file;) {
    const std::size_t carried = block.size();
    block.resize(kLogBlock);
    file.read(block.data() + carried, static_cast<std::streamsize>(kLogBlock - carried));
    block.resize(carried + file.gcount());
    const std::size_t end = file ? last_character_of(block) : block.size();
    const std::string quoted = to_text(block.substr(0, end));
    fmt::print("{}", std::string_view(quoted).substr(1, quoted.size() - 2));
    block.erase(0, end);
  }
  fmt::print("\"");
}

// Prints the logs of one attempt's ranks as they grow, holding one block at a time.
class AttemptOutput {
 public:
  AttemptOutput(const SweepFolder& folder, AttemptId attempt, int ranks)
      : folder_(folder), attempt_(attempt), offsets_(ranks) {}

  // Until the attempt is over, a line that is still being written is left for later.
  void print_new(bool over) {
    for (int rank = 0; rank < std::ssize(offsets_); ++rank) {
      const Path path = folder_.log(attempt_, rank);
      if (!std::filesystem::exists(path)) continue;
      const Descriptor file = open_file(path, O_RDONLY);
      for (std::string block; !(block = read_block(file, rank, over)).empty();) {
        if (std::exchange(shown_rank_, rank) != rank) {
          end_line();
          fmt::print("== attempt {}, rank {} ==\n", attempt_.number, rank);
        }
        const std::string text = log_text(block);
        fmt::print("{}", text);
        mid_line_ = !text.ends_with('\n');
      }
    }
    if (over) end_line();
  }

 private:
  std::string read_block(const Descriptor& file, int rank, bool over) {
    std::string block(kLogBlock, '\0');
    const ssize_t count = ::pread(file.get(), block.data(), block.size(), offsets_[rank]);
    if (count < 0) throw_file_error("read", folder_.log(attempt_, rank), errno);
    block.resize(count);
    const bool full = block.size() == kLogBlock;
    if (full || !over) {
      std::size_t end = block.find_last_of("\r\n") + 1;
      if (end == 0 && full) end = last_character_of(block);  // An endless line is cut.
      block.resize(end);
    }
    offsets_[rank] += std::ssize(block);
    return block;
  }

  void end_line() {
    if (std::exchange(mid_line_, false)) fmt::print("\n");
  }

  const SweepFolder& folder_;
  AttemptId attempt_;
  std::vector<off_t> offsets_;
  int shown_rank_ = -1;
  bool mid_line_ = false;
};

bool may_run_again(const TrialRecord& trial) {
  return trial.state == TrialState::kPending || trial.state == TrialState::kRunning ||
         trial.state == TrialState::kPaused;
}

void pause_following() {
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output.");
  std::this_thread::sleep_for(kFollowPause);
}

}  // namespace

void await_trial(Catalog& catalog, const SweepFolder& folder, TrialId trial) {
  while (trial >= catalog.trial_count() &&
         trial < (catalog.settings().trials + catalog.given_count()) *
                     catalog.criteria().repeats.value_or(1) &&
         SweepLock::is_held(folder)) {
    pause_following();
    catalog.catch_up(folder);
  }
}

void print_logs(Catalog& catalog, const SweepFolder& folder, TrialId trial, bool follow) {
  const int ranks = stored_spec(catalog).resources.ranks;
  std::optional<AttemptOutput> output;
  for (std::size_t index = 0;;) {
    // Asked first, so that whatever happened before the end is still seen below.
    const bool is_live = follow && SweepLock::is_held(folder);
    const bool goes_on = may_run_again(catalog.trial(trial));
    const std::vector<AttemptRecord> attempts = catalog.attempts(trial);
    // A trial ends with its last report, and its program may print for long after that.
    const bool is_attempt_open = !attempts.empty() && !attempts.back().cause;
    const bool more = is_live && (goes_on || is_attempt_open);
    for (; index < attempts.size(); ++index) {
      const AttemptRecord& attempt = attempts[index];
      if (!output) output.emplace(folder, attempt.id, ranks);
      const bool over = attempt.cause || !more;
      output->print_new(over);
      if (!over) break;
      output.reset();
      if (!attempt.cause) continue;
      fmt::print("== attempt {}: {}{}{} ==\n", attempt.id.number, name_of(*attempt.cause),
                 attempt.error.empty() ? "" : ": ", printable(attempt.error));
    }
    if (!more) return;
    pause_following();
    catalog.catch_up(folder);
  }
}

void print_logs_json(const Catalog& catalog, const SweepFolder& folder, TrialId trial) {
  const int ranks = stored_spec(catalog).resources.ranks;
  JsonArrayPrinter array;
  for (const AttemptRecord& attempt : catalog.attempts(trial)) {
    array.begin_element();
    std::string fields = to_text(attempt_json(attempt));
    fields.pop_back();  // The output goes inside the object.
    fmt::print("{},\"output\":[", fields);
    for (int rank = 0; rank < ranks; ++rank) {
      if (rank > 0) fmt::print(",");
      print_as_json_string(folder.log(attempt.id, rank));
    }
    fmt::print("]}}");
  }
  array.finish();
}

}  // namespace rung::cli
