#include <fmt/ranges.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/command.h"

namespace rung::cli {
namespace {

// What may follow one command, such as "rung weights".
struct NextWords {
  std::string command;
  std::vector<std::string> subcommands;
  std::vector<std::string> options;
};

void collect_words(const Command& command, const std::string& words, std::vector<NextWords>& all) {
  NextWords next{words, {}, command.option_names()};
  for (const Command& subcommand : command.subcommands()) {
    next.subcommands.push_back(subcommand.name());
    collect_words(subcommand, words + ' ' + subcommand.name(), all);
  }
  all.push_back(std::move(next));
}

// Subcommands come before their parents in `all`, so the first pattern to match is the longest.
std::string bash_completion(const std::vector<NextWords>& all) {
  std::string cases;
  for (const NextWords& next : all) {
    cases += fmt::format("    '{} '*) commands='{}' options='{}' ;;\n", next.command,
                         fmt::join(next.subcommands, " "), fmt::join(next.options, " "));
  }
  return fmt::format(R"sh(_rung() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} commands options
  case "rung ${{COMP_WORDS[*]:1:$((COMP_CWORD - 1))}} " in
{}  esac
  [[ $word == -* ]] && commands=$options
  COMPREPLY=($(compgen -W "$commands" -- "$word"))
}}
complete -o default -F _rung rung
)sh",
                     cases);
}

std::string fish_completion(const std::vector<NextWords>& all) {
  std::string script = R"sh(function __rung_after
  string match -q -- $argv[1] (string join ' ' -- rung (commandline -opc)[2..] '')
end
)sh";
  for (const NextWords& next : all) {
    const auto rule = [&next](const char* rest) {
      return fmt::format("complete -c rung -n \"__rung_after '{} {}'\"", next.command, rest);
    };
    if (!next.subcommands.empty()) {
      script += fmt::format("{} -f -a '{}'\n", rule(""), fmt::join(next.subcommands, " "));
    }
    script += rule(next.subcommands.empty() ? "*" : "");
    for (const std::string& option : next.options) script += " -l " + option.substr(2);
    script += '\n';
  }
  return script;
}

int print_completion(const Command& root, const std::string& shell) {
  std::vector<NextWords> all;
  collect_words(root, "rung", all);
  if (shell == "bash") {
    fmt::print("{}", bash_completion(all));
  } else if (shell == "zsh") {
    fmt::print("autoload -Uz bashcompinit && bashcompinit\n{}", bash_completion(all));
  } else if (shell == "fish") {
    fmt::print("{}", fish_completion(all));
  } else {
    throw InputError("there is no completion for '{}'; {}", shell,
                     suggestion(shell, {"bash", "zsh", "fish"}));
  }
  return kSuccess;
}

void define_completion(Command& command) {
  auto& shell = command.make_options<std::string>();
  command.required("SHELL", "", shell, "bash, zsh or fish. Use as: source <(rung completion bash)");
  command.action([root = command.root(), &shell] { return print_completion(root, shell); });
}

const CommandEntry kCompletionEntry{Section::kMaintain, "completion",
                                    "Print a script for tab completion", &define_completion};

}  // namespace
}  // namespace rung::cli
