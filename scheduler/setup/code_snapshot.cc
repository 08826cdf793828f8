#include "scheduler/setup/code_snapshot.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "base/process.h"
#include "base/text.h"
#include "scheduler/setup/new_sweep.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWaysToShrink =
    "list what workers need under `code`, or have git ignore the rest";

bool is_invitation(const Path& file) {
  std::string start(32, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start.find("\"rung_invitation\"") != std::string::npos;
}

bool is_never_code(const Path& folder) {
  const std::string name = folder.filename();
  std::error_code unreadable;
  return name == ".git" || name == "__pycache__" || name.starts_with(".rung-") ||
         (fs::exists(folder / "catalog.db", unreadable) &&
          fs::exists(folder / "trials", unreadable));
}

// With `store`, as if the folder were the top of a repository in which nothing is tracked.
std::optional<std::vector<Path>> ask_git(const Path& folder, const std::optional<Path>& store) {
  std::vector<std::string> command = {"git"};
  if (store) command.insert(command.end(), {"--git-dir", *store, "--work-tree=."});
  command.insert(command.end(), {"ls-files", "-z", "--cached", "--others", "--exclude-standard"});
  const ProcessResult result = run_process({.command = command, .folder = folder});
  if (!result.status.ok()) return std::nullopt;
  std::vector<Path> paths;
  std::istringstream names(result.output);
  for (std::string name; std::getline(names, name, '\0');) {
    if (name.ends_with('/')) name.pop_back();  // A repository within this one.
    paths.push_back(folder / name);
  }
  return paths;
}

std::vector<Path> not_ignored_in(const Path& folder) {
  // A repository that ignores the whole folder says nothing about what is in it.
  if (auto paths = ask_git(folder, std::nullopt); paths && !paths->empty()) return *paths;
  const auto store = temporary_folder(fs::temp_directory_path() / "rung-XXXXXX");
  run_process({.command = {"git", "init", "--quiet", "--bare", *store}});
  if (auto paths = ask_git(folder, *store)) return *paths;
  throw InputError("git cannot list the files in {}; name those that workers need under `code`.",
                   folder.string());
}

class CodeLister {
 public:
  explicit CodeLister(const Path& workdir) : workdir_(workdir) {}

  const std::map<Path, std::uint64_t>& sizes() const { return sizes_; }

  void add_named(const std::string& name) {
    const Path path = (workdir_ / name / "").lexically_normal().parent_path();
    if (*path.lexically_relative(workdir_).begin() == "..") {
      throw InputError(
          "`code` names {}, which is outside {}; move the sweep file up, or use --workdir.", name,
          workdir_.string());
    }
    if (!fs::exists(path)) {
      throw InputError(
          "`code` names {}, which does not exist; paths are relative to the sweep file.",
          path.string());
    }
    fs::is_directory(path) ? add_everything_in(path) : add_file(path);
  }

  void add_not_ignored_in(const Path& folder) {
    if (!find_program("git", folder)) {
      needs_git_for_ignores_ = true;
      return add_everything_in(folder);
    }
    for (const Path& path : not_ignored_in(folder)) {
      if (lies_in_no_code(path.parent_path())) continue;
      fs::is_directory(fs::symlink_status(path)) ? add_not_ignored_in(path) : add_file(path);
    }
  }

 private:
  bool lies_in_no_code(const Path& folder) {
    if (folder == workdir_ || !folder.has_relative_path()) return false;
    if (const auto known = verdicts_.find(folder); known != verdicts_.end()) return known->second;
    return verdicts_[folder] = lies_in_no_code(folder.parent_path()) || is_never_code(folder);
  }

  void add_everything_in(const Path& folder) {
    for (const Path& path : list_folder(folder)) {
      if (needs_git_for_ignores_ && path.filename() == ".gitignore") {
        throw InputError(
            "{} says what to keep from workers, and rung needs git to read it; install git, or "
            "list what workers need under `code`.",
            path.string());
      }
      if (!fs::is_directory(fs::symlink_status(path))) {
        add_file(path);
      } else if (!is_never_code(path)) {
        add_everything_in(path);
      }
    }
  }

  // A link to a file counts as that file. One to a folder most likely leads to data.
  void add_file(const Path& path) {
    std::error_code not_a_file;
    const std::uint64_t size = fs::file_size(path, not_a_file);
    if (not_a_file || is_invitation(path)) return;
    sizes_[path] = size;
    if (sizes_.size() <= kMostSnapshotFiles) return;
    throw InputError("the code in {} is over the limit of {} files, as at {}; {}.",
                     workdir_.string(), kMostSnapshotFiles,
                     path.lexically_relative(workdir_).string(), kWaysToShrink);
  }

  const Path& workdir_;
  std::map<Path, std::uint64_t> sizes_;
  std::map<Path, bool> verdicts_;
  bool needs_git_for_ignores_ = false;
};

std::uint64_t total_of(const std::map<Path, std::uint64_t>& sizes) {
  std::uint64_t total = 0;
  for (const auto& [path, size] : sizes) total += size;
  return total;
}

}  // namespace

std::vector<std::string> list_code(const SweepSpec& spec, const SweepSettings& settings) {
  const Path& workdir = settings.workdir;
  CodeLister lister(workdir);
  if (!spec.code) lister.add_not_ignored_in(workdir);
  for (const std::string& name : spec.code.value_or(std::vector<std::string>())) {
    lister.add_named(name);
  }
  std::map<Path, std::uint64_t> sizes = lister.sizes();
  // Workers get these from the sweep folder, in the form that trainers read.
  if (spec.init_weights && !spec.code)
    sizes.erase((workdir / *spec.init_weights).lexically_normal());
  if (total_of(sizes) > kMostSnapshotBytes) {
    for (const FileRecord& input : settings.inputs) {
      sizes.erase((workdir / input.name).lexically_normal());
    }
  }
  if (total_of(sizes) > kMostSnapshotBytes) {
    const auto& [path, size] =
        *std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
    throw InputError(
        "the code in {} comes to {}, and the limit is {}. Its largest file is {} ({}); {}.",
        workdir.string(), format_bytes(total_of(sizes)), format_bytes(kMostSnapshotBytes),
        path.lexically_relative(workdir).string(), format_bytes(size), kWaysToShrink);
  }
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const auto& [path, size] : sizes) names.push_back(path.lexically_relative(workdir));
  return names;
}

void check_code(const Field& root, const SweepSpec& spec, const SweepSettings& settings,
                const WorkerSupply& workers) {
  if (!spec.code && !takes_invited_workers(spec, workers)) return;
  try {
    list_code(spec, settings);
  } catch (const InputError& error) {
    root.find("code").value_or(root).fail(error.what());
  }
}

std::string keep_code(const SweepFolder& folder, const SweepSpec& spec,
                      const SweepSettings& settings) {
  Disk disk;
  const Path draft = folder.code() / kStagingSuffix;
  disk.remove(draft);
  disk.make_folder(draft);
  RunningChecksum checksum;
  std::vector<FileRecord> files;
  for (const std::string& name : list_code(spec, settings)) {
    disk.make_folder((draft / name).parent_path());
    std::error_code error;
    fs::copy_file(settings.workdir / name, draft / name, error);
    if (error) throw_file_error("copy", settings.workdir / name, error.value());
    const FileRecord& file = files.emplace_back(record_file(draft, name));
    const bool runs =
        (fs::status(draft / name).permissions() & fs::perms::owner_exec) != fs::perms::none;
    checksum.add(fmt::format("{}/{}/{}/{}\n", file.size, file.checksum, runs, name));
  }
  std::string name = fmt::format("{:016x}", checksum.value());
  const Path snapshot = folder.code() / name;
  if (fs::exists(snapshot) && !find_fault(snapshot, files)) {
    disk.remove(draft);
    return name;
  }
  for (const Path& path : fs::recursive_directory_iterator(draft)) disk.sync(path);
  disk.sync(draft);
  disk.remove(snapshot);
  disk.rename(draft, snapshot);
  disk.sync(folder.code());
  disk.sync(folder.root());
  return name;
}

}  // namespace rung
