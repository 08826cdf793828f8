#include "base/text.h"
#include "base/yaml/document.h"
#include "cli/steering.h"

namespace rung::cli {
namespace {

struct AddArguments {
  std::string dir;
  std::vector<std::string> values;
  std::optional<std::int64_t> from;
  bool json = false;
};

int add_trial(const AddArguments& arguments) {
  AddTrial command{.from = arguments.from};
  for (const std::string& word : arguments.values) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError("write '{}' as NAME=VALUE, such as lr=3e-4.", excerpt(word));
    command.values[word.substr(0, equals)] =
        YamlDocument::parse(word.substr(equals + 1), excerpt(word)).json();
  }
  return send_and_tell(SweepFolder(arguments.dir), command, arguments.json);
}

void define_add(Command& command) {
  auto& arguments = command.make_options<AddArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("VALUES", "", arguments.values, "Each NAME=VALUE; they may lie outside the space");
  command.option("--from", "ID", arguments.from,
                 "Take the others from this trial (default: draw them)");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return add_trial(arguments); });
}

const CommandEntry kAddEntry{Section::kRun, "add",
                             "Add a trial of your own values, which trains next and in full",
                             &define_add};

}  // namespace
}  // namespace rung::cli
