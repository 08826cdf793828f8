#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render/sweep_json.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

constexpr std::size_t kLogBlock = 64 << 10;
constexpr std::chrono::milliseconds kFollowPause{100};

struct LogsArguments {
  std::string dir;
  std::int64_t trial = 0;
  bool follow = false;
  bool json = false;
};

// A progress bar's carriage returns become lines, rather than escapes or a way to hide text.
std::string log_text(std::string_view bytes) {
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!bytes.substr(i).starts_with("\r\n")) text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return printable(text);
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
      if (end == 0 && full) {  // An endless line is cut, but not inside a character.
        for (end = kLogBlock - 1; end > kLogBlock - 4 && (block[end] & 0xC0) == 0x80;) --end;
      }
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

void print_logs_json(const Catalog& catalog, const SweepFolder& folder, TrialId trial, int ranks) {
  JsonArrayPrinter array;
  for (const AttemptRecord& attempt : catalog.attempts(trial)) {
    Json json = attempt_json(attempt);
    for (int rank = 0; rank < ranks; ++rank) {
      const Path path = folder.log(attempt.id, rank);
      json["output"].push_back(std::filesystem::exists(path) ? read_file(path) : "");
    }
    array.add(json);
  }
  array.finish();
}

bool may_run_again(const TrialRecord& trial) {
  return trial.state == TrialState::kPending || trial.state == TrialState::kRunning ||
         trial.state == TrialState::kPaused;
}

void pause_following() {
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output.");
  std::this_thread::sleep_for(kFollowPause);
}

int show_logs(const LogsArguments& arguments) {
  if (arguments.follow && arguments.json) throw InputError("choose one of --follow and --json.");
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  const TrialId trial = arguments.trial;
  const auto following = [&] { return arguments.follow && SweepLock::is_held(folder); };
  while (trial >= catalog.trial_count() && trial < catalog.settings().trials && following()) {
    pause_following();
  }
  catalog.trial(trial);
  const int ranks = stored_spec(catalog).resources.ranks;
  if (arguments.json) {
    print_logs_json(catalog, folder, trial, ranks);
    return kSuccess;
  }

  std::optional<AttemptOutput> output;
  for (std::size_t index = 0;;) {
    // Asked first, so that whatever happened before the end is still seen below.
    const bool more = following() && may_run_again(catalog.trial(trial));
    const std::vector<AttemptRecord> attempts = catalog.attempts(trial);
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
    if (!more) return kSuccess;
    pause_following();
  }
}

void define_logs(Command& command) {
  auto& arguments = command.make_options<LogsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required("ID", "", arguments.trial, "The trial");
  command.flag("-f,--follow", arguments.follow, "Keep printing until the trial or the sweep ends");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_logs(arguments); });
}

const CommandEntry kLogsEntry{Section::kLookUp, "logs", "Show what a trial printed", &define_logs};

}  // namespace
}  // namespace rung::cli
