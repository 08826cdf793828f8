#include "scheduler/setup/command_check.h"

#include <algorithm>
#include <set>

#include "base/process.h"
#include "script/command_words.h"

namespace rung {
namespace {

bool is_there(const Path& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

// What `python train.py`, `torchrun --nproc-per-node 2 train.py` or `bash run.sh` runs. A later
// one may be a value of the script's own, as may a word that follows -c or a module of the user's.
const std::string* script_among(const std::vector<std::string>& words) {
  for (auto word = words.begin() + 1; word != words.end() && *word != "-c"; ++word) {
    if (*word == "-C" || word->starts_with("--chdir") || word->starts_with("--directory")) break;
    if (*word == "-m" && word + 1 != words.end() && !word[1].starts_with("torch.")) break;
    if (word->starts_with('-') || !(word->ends_with(".py") || word->ends_with(".sh"))) continue;
    return word->find_first_of("$= ") == std::string::npos ? &*word : nullptr;
  }
  return nullptr;
}

bool runs_scripts(const std::string& program) {
  const std::string name = Path(program).filename();
  return name.starts_with("python") ||
         std::set<std::string>{"env",        "sh",        "bash", "torchrun",
                               "accelerate", "deepspeed", "uv",   "poetry"}
             .contains(name);
}

}  // namespace

void check_command(const Field& field, const SweepSpec& spec, const Path& workdir) {
  const std::vector<std::string> words =
      spec.program.script() ? with_variables(spec.program.words()) : spec.program.words();
  // A cluster's nodes may have programs that this host lacks.
  if (spec.launcher.is_null() && !find_program(words[0], workdir)) {
    field.fail(
        fmt::format("cannot find the program '{}'; it must be executable, and on PATH or given "
                    "by a path relative to {}.",
                    words[0], workdir.string()));
  }
  const std::string* script = runs_scripts(words[0]) ? script_among(words) : nullptr;
  if (script == nullptr || is_there(workdir / *script) || find_program(*script, workdir)) return;
  field.fail(
      fmt::format("{} does not exist; paths are relative to the sweep file, or to --workdir.",
                  (workdir / *script).string()));
}

std::ptrdiff_t paths_found(const SweepSpec& spec, const Path& folder) {
  return std::ranges::count_if(spec.program.words(), [&](const std::string& word) {
    std::string module = word;
    std::ranges::replace(module, '.', '/');
    const std::string path = word.substr(word.find('=') + 1);
    return (!path.empty() && is_there(folder / path)) || is_there(folder / (module + ".py")) ||
           is_there(folder / module / "__main__.py");
  });
}

}  // namespace rung
