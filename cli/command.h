#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace rung::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kInterrupted = 130;

// Declares one command's arguments. A facade that keeps CLI11, which is slow to compile, in one
// source file. Targets must outlive the parse: take them from `make_options`.
//
// A name without dashes is a positional argument. T is std::string, std::int64_t or double;
// std::optional of one of those; or std::vector<std::string> for an option that repeats.
class Command {
 public:
  struct Parse;
  Command(CLI::App& app, Parse& parse) : app_(&app), parse_(&parse) {}

  // A value that lives as long as the program's arguments do.
  template <typename Options>
  Options& make_options() {
    auto options = std::make_shared<Options>();
    keep(options);
    return *options;
  }

  // `value` names the option's value in the help, as FILE does in `--out FILE`.
  template <typename T>
  void required(const std::string& name, const std::string& value, T& target,
                const std::string& help);
  template <typename T>
  void option(const std::string& name, const std::string& value, T& target,
              const std::string& help);
  void choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
              const std::string& help);
  void flag(const std::string& name, bool& target, const std::string& help);

  // Takes the words after `--` exactly as they are.
  void trailing_words(std::vector<std::string>& target, const std::string& usage);

  Command subcommand(const std::string& name, const std::string& summary);

  // What runs if this command is chosen. It returns the exit status, or throws (see base/errors.h).
  void action(std::function<int()> action);

  // For shell completion.
  std::string name() const;
  std::vector<std::string> option_names() const;
  std::vector<Command> subcommands() const;
  Command root() const;

 private:
  void keep(std::shared_ptr<void> options);

  CLI::App* app_;
  Parse* parse_;
};

// The headings of `rung --help`, in order.
enum class Section { kRun, kLookUp, kUse, kMaintain };

// Each command's file defines one of these at namespace scope to join the program.
struct CommandEntry {
  CommandEntry(Section section, const char* name, const char* summary, void (*define)(Command&));
};

bool has_command(std::string_view name);

// Prints an error, and returns `status`.
int complain(std::string_view message, int status);

// Parses the arguments, runs the chosen command and turns its exceptions into an exit status.
int run_program(int argc, char** argv);

}  // namespace rung::cli
