#include <fmt/format.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/sweep_json.h"
#include "scheduler/reopen.h"

namespace rung::cli {
namespace {

struct LogsArguments {
  std::string dir;
  std::int64_t trial = 0;
  bool json = false;
};

int show_logs(const LogsArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  catalog.trial(arguments.trial);
  const int ranks = stored_spec(catalog).resources.ranks;
  JsonArrayPrinter array;
  for (const AttemptRecord& attempt : catalog.attempts(arguments.trial)) {
    Json json = attempt_json(attempt);
    for (int rank = 0; rank < ranks; ++rank) {
      const Path path = folder.log(attempt.id, rank);
      const std::string text = std::filesystem::exists(path) ? read_file(path) : "";
      json["output"].push_back(text);
      if (arguments.json || text.empty()) continue;
      fmt::print("== attempt {}, rank {} ==\n{}{}", attempt.id.number, rank, printable(text),
                 text.ends_with('\n') ? "" : "\n");
    }
    if (arguments.json) {
      array.add(json);
    } else if (attempt.cause) {
      fmt::print("== attempt {}: {}{}{} ==\n", attempt.id.number, name_of(*attempt.cause),
                 attempt.error.empty() ? "" : ": ", printable(attempt.error));
    }
  }
  if (arguments.json) array.finish();
  return kSuccess;
}

void define_logs(Command& command) {
  auto& arguments = command.make_options<LogsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required("ID", "", arguments.trial, "The trial");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_logs(arguments); });
}

const CommandEntry kLogsEntry{Section::kLookUp, "logs", "Show what a trial printed", &define_logs};

}  // namespace
}  // namespace rung::cli
