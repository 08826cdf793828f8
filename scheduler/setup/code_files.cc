#include "scheduler/setup/code_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "base/python_imports.h"

namespace rung {
namespace {

constexpr std::size_t kMostCodeFiles = 500;

class CodeFinder {
 public:
  explicit CodeFinder(const Path& workdir) : workdir_(workdir) {}

  const std::set<Path>& files() const { return files_; }

  // `root` is where the file's imports are looked for.
  void add_file(const Path& path, const Path& root) {
    const Path name = (workdir_ / path).lexically_normal();
    std::error_code absent;
    if (!std::filesystem::is_regular_file(name, absent) || files_.size() == kMostCodeFiles) return;
    if (!files_.insert(name).second || name.extension() != ".py") return;
    for (const PythonImport& import : python_imports(read_file(name))) {
      Path base = import.levels_up == 0 ? root : name;
      for (int level = 0; level < import.levels_up; ++level) base = base.parent_path();
      add_module(import.module, base, root);
    }
  }

  void add_module(std::string module, const Path& base, const Path& root) {
    std::ranges::replace(module, '.', '/');
    Path path = base;
    for (const Path& part : Path(module)) {
      path /= part;
      add_file(Path(path) += ".py", root);
      add_file(path / "__init__.py", root);
    }
  }

 private:
  const Path& workdir_;
  std::set<Path> files_;
};

}  // namespace

std::set<Path> find_code(const std::vector<std::string>& command, const Path& workdir) {
  CodeFinder finder(workdir);
  for (std::size_t i = 0; i < command.size(); ++i) {
    if (i > 0 && command[i - 1] == "-m") {
      finder.add_module(command[i] + ".__main__", workdir, workdir);
    } else if (i > 0 || Path(command[0]).is_relative()) {
      finder.add_file(command[i], (workdir / command[i]).parent_path());
      // Later words are the script's own arguments, which may name data or its outputs.
      if (i > 0 && !finder.files().empty()) break;
    }
  }
  return finder.files();
}

std::vector<FileRecord> record_code(const std::vector<std::string>& command, const Path& workdir) {
  return transformed(find_code(command, workdir), [&](const Path& file) {
    return sample_file(workdir, file.lexically_relative(workdir));
  });
}

std::optional<std::string> code_change_warning(const std::vector<FileRecord>& before,
                                               const std::vector<FileRecord>& now) {
  std::vector<std::string> changed;
  for (const FileRecord& file : before) {
    if (std::ranges::count(now, file) == 0) changed.push_back(file.name);
  }
  if (changed.empty()) return std::nullopt;
  return fmt::format(
      "{} changed since the sweep last ran, so new results may not compare with the old.",
      fmt::join(changed, ", "));
}

}  // namespace rung
