#include "script/python_site.h"

#include <fmt/format.h>

#include <cstdlib>
#include <random>
#include <span>

#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

bool loads_site(const std::vector<std::string>& words) {
  for (const std::string& word : std::span(words).subspan(1)) {
    if (!word.starts_with('-') || word == "-m" || word == "-c") break;
    if (word.find_first_of("SIE") != std::string::npos) return false;
  }
  return is_python(words[0]);
}

bool has_been_edited(const Path& frozen) {
  std::error_code absent;
  for (const auto& copy : std::filesystem::recursive_directory_iterator(frozen, absent)) {
    if (!copy.is_regular_file()) continue;
    const Path users = "/" / copy.path().lexically_relative(frozen);
    if (!is_regular_file(users, absent) || read_file(users) != read_file(copy)) return true;
  }
  return false;
}

}  // namespace

std::string provide_python(const PythonFiles& files, const Path& folder) {
  if (!std::filesystem::exists(folder)) {
    const Path draft = fmt::format("{}.{:08x}", folder.string(), std::random_device()());
    for (const auto& [name, text] : files) {
      Disk().make_folder((draft / name).parent_path());
      write_file(draft / name, text);
    }
    std::error_code another_was_first;
    std::filesystem::rename(draft, folder, another_was_first);
    if (another_was_first) Disk().remove(draft);
  }
  const char* others = std::getenv("PYTHONPATH");
  return others == nullptr || *others == 0 ? folder.string() : folder.string() + ':' + others;
}

std::map<std::string, std::string> provide_site(const SweepFolder& sweep) {
  static const PythonFiles files = {
#include "site_sources.inc"
  };
  return {{"PYTHONPATH", provide_python(files, sweep.own_python() / "site")},
          {"RUNG_OWN_PYTHON", sweep.own_python()},
          {"RUNG_FROZEN_CODE", sweep.frozen_code()}};
}

bool is_python(const std::string& program) {
  return Path(program).filename().string().starts_with("python");
}

std::vector<std::string> as_when_run_began(std::vector<std::string> words, const Path& workdir,
                                           const SweepFolder& sweep) {
  if (loads_site(words) || !has_been_edited(sweep.frozen_code())) return words;
  for (std::string& word : words) {
    const Path copy = sweep.frozen_code() / (workdir / word).lexically_normal().relative_path();
    std::error_code absent;
    if (is_regular_file(copy, absent)) word = copy;
  }
  return words;
}

}  // namespace rung
