#include "cli/command.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <map>

#include "base/console.h"
#include "base/errors.h"
#include "base/notice.h"
#include "base/text.h"

namespace rung::cli {

struct Command::Parse {
  CLI::App root{"A hyperparameter sweep runner for PyTorch.", "rung"};
  std::vector<std::shared_ptr<void>> options;
  std::function<int()> chosen;
  std::map<std::string, std::vector<std::string>*> trailing_words;  // By command.
};

namespace {

constexpr std::array kSectionTitles = {"Run", "Look up", "Use the weights", "Maintain"};

struct Definition {
  Section section;
  std::string_view name;
  const char* summary;
  void (*define)(Command&);
};

std::vector<Definition>& definitions() {
  static std::vector<Definition> all;
  return all;
}

void define_commands(Command::Parse& parse) {
  std::ranges::sort(definitions(), {}, [](const Definition& definition) {
    return std::tuple(definition.section, definition.name != "run", definition.name);
  });
  for (const Definition& definition : definitions()) {
    CLI::App* app = parse.root.add_subcommand(std::string(definition.name), definition.summary);
    app->group(kSectionTitles[static_cast<int>(definition.section)]);
    Command command(*app, parse);
    definition.define(command);
  }
}

int complain_of_usage(const CLI::App& root, const CLI::ParseError& error) {
  const CLI::App* app = &root;
  std::string words = "rung";
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += ' ' + app->get_name();
  }
  std::vector<std::string_view> names;
  for (const CLI::App* command : app->get_subcommands({})) names.emplace_back(command->get_name());
  std::string message = error.what();
  if (!names.empty()) {
    const std::vector<std::string> rest = app->remaining();
    message = rest.empty()
                  ? fmt::format("name a command: {}.", fmt::join(names, ", "))
                  : fmt::format("unknown command '{}'; {}", rest[0], suggestion(rest[0], names));
  }
  return complain(fmt::format("{}\nSee `{} --help`.", message, words), kBadInput);
}

}  // namespace

template <typename T>
void Command::option(const std::string& name, const std::string& value, T& target,
                     const std::string& help) {
  app_->add_option(name, target, help)
      ->type_name(name.starts_with('-') ? value : "")
      ->allow_extra_args(!name.starts_with('-') && std::is_same_v<T, std::vector<std::string>>);
}

template <typename T>
void Command::required(const std::string& name, const std::string& value, T& target,
                       const std::string& help) {
  option(name, value, target, help);
  app_->get_options().back()->required();
}

using Text = const std::string&;
template void Command::option(Text, Text, std::string&, Text);
template void Command::option(Text, Text, std::int64_t&, Text);
template void Command::option(Text, Text, double&, Text);
template void Command::option(Text, Text, std::optional<std::string>&, Text);
template void Command::option(Text, Text, std::optional<std::int64_t>&, Text);
template void Command::option(Text, Text, std::optional<double>&, Text);
template void Command::option(Text, Text, std::vector<std::string>&, Text);
template void Command::required(Text, Text, std::string&, Text);
template void Command::required(Text, Text, std::int64_t&, Text);
template void Command::required(Text, Text, std::vector<std::string>&, Text);

void Command::choice(const std::string& name, const std::vector<std::string>& choices,
                     std::string& target, const std::string& help) {
  option(name, fmt::format("{}", fmt::join(choices, "|")), target, help);
  app_->get_options().back()->check([choices](const std::string& value) {
    if (std::ranges::find(choices, value) != choices.end()) return std::string();
    return fmt::format("unknown value '{}'; {}", value,
                       suggestion(value, {choices.begin(), choices.end()}));
  });
}

void Command::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag(name, target, help);
}

void Command::trailing_words(std::vector<std::string>& target, const std::string& usage) {
  app_->usage(usage);
  parse_->trailing_words[name()] = &target;
}

Command Command::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(1);
  return {*app_->add_subcommand(name, summary)->group("Commands"), *parse_};
}

void Command::action(std::function<int()> action) {
  app_->callback([parse = parse_, action = std::move(action)] { parse->chosen = action; });
}

std::string Command::name() const { return app_->get_name(); }

std::vector<std::string> Command::option_names() const {
  std::vector<std::string> names;
  for (const CLI::Option* option : app_->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::vector<Command> Command::subcommands() const {
  std::vector<Command> commands;
  for (CLI::App* app : app_->get_subcommands({})) commands.emplace_back(*app, *parse_);
  return commands;
}

Command Command::root() const { return {parse_->root, *parse_}; }

void Command::keep(std::shared_ptr<void> options) { parse_->options.push_back(std::move(options)); }

CommandEntry::CommandEntry(Section section, const char* name, const char* summary,
                           void (*define)(Command&)) {
  definitions().push_back({section, name, summary, define});
}

bool has_command(std::string_view name) {
  return std::ranges::count(definitions(), name, &Definition::name) > 0;
}

int complain(std::string_view message, int status) {
  announce({fmt::format("rung: {}", message), Notice::Kind::kError});
  return status;
}

int run_program(int argc, char** argv) {
  occupy_closed_streams();
  if (const char* form = std::getenv("RUNG_EVENTS"); form != nullptr && form == std::string("json"))
    write_notices_as_json();
  ::unsetenv("RUNG_EVENTS");      // A trial that calls rung has not asked for them.
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size should be an error, not sudden death.
  Command::Parse parse;
  parse.root.set_version_flag("--version", "rung " RUNG_VERSION);
  define_commands(parse);
  parse.root.require_subcommand(1);
  if (argc > 1 && parse.trailing_words.contains(argv[1])) {
    char** const mark = std::find(argv, argv + argc, std::string_view("--"));
    if (mark != argv + argc) parse.trailing_words[argv[1]]->assign(mark + 1, argv + argc);
    argc = static_cast<int>(mark - argv);
  }
  try {
    parse.root.parse(argc, argv);
    const int status = parse.chosen();
    if (std::fflush(stdout) != 0) return complain("cannot write to standard output.", kFailure);
    return status;
  } catch (const CLI::Success& request) {
    return parse.root.exit(request);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? parse.root.exit(error)
                                      : complain_of_usage(parse.root, error);
  } catch (const InputError& error) {
    return complain(error.what(), kBadInput);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailure);
  }
}

}  // namespace rung::cli
