#include "scheduler/setup/code_snapshot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/lists.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"
#include "scheduler/setup/code_files.h"
#include "scheduler/setup/file_kinds.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWaysToShrink =
    "list what workers need under `code`, or have git ignore the rest";
constexpr std::size_t kLeftOutFilesNamed = 5;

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

// `which` chooses the files. With `store`, as if the folder were the top of a repository in which
// nothing is tracked.
std::optional<std::vector<Path>> ask_git(const Path& folder, const char* which,
                                         const std::optional<Path>& store = std::nullopt) {
  std::vector<std::string> command = {"git"};
  if (store) command.insert(command.end(), {"--git-dir", *store, "--work-tree=."});
  command.insert(command.end(), {"ls-files", "-z", which, "--exclude-standard"});
  const ProcessResult result = run_process({.command = command, .folder = folder});
  if (!result.status.ok()) return std::nullopt;
  // The name of a repository within this one ends in a slash.
  return transformed(split_at(result.output, '\0'),
                     [&](const std::string& name) { return folder / without_trailing(name, "/"); });
}

// The files that git does not ignore, each with whether it is tracked.
std::map<Path, bool> not_ignored_in(const Path& folder) {
  std::map<Path, bool> files;
  for (const Path& path : ask_git(folder, "--cached").value_or(std::vector<Path>()))
    files[path] = true;
  auto untracked = ask_git(folder, "--others");
  // A repository that ignores the whole folder says nothing about what is in it.
  if (!untracked || (untracked->empty() && files.empty())) {
    const auto store = temporary_folder();
    run_process({.command = {"git", "init", "--quiet", "--bare", *store}});
    untracked = ask_git(folder, "--others", *store);
  }
  if (!untracked) {
    throw InputError("git cannot list the files in {}; name those that workers need under `code`.",
                     folder.string());
  }
  for (const Path& path : *untracked) files[path] = false;
  return files;
}

// Adds the words of `text` that could be a file's name.
void collect_names(std::string_view text, std::set<std::string>& names) {
  const auto is_part = [](unsigned char c) {
    return std::isalnum(c) != 0 || c > 127 || c == '.' || c == '_' || c == '-';
  };
  for (const auto* end = text.begin(); end != text.end();) {
    const auto* start = std::find_if(end, text.end(), is_part);
    end = std::find_if_not(start, text.end(), is_part);
    names.emplace(start, end);
  }
}

class CodeLister {
 public:
  explicit CodeLister(const Path& workdir) : workdir_(workdir) {}

  const std::map<Path, std::uint64_t>& sizes() const { return sizes_; }
  // Those that have not been added.
  const std::set<Path>& untracked() const { return untracked_; }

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

  void add_tracked_in(const Path& folder) {
    if (!find_program("git", folder)) {
      lacks_git_ = true;
      return add_everything_in(folder);
    }
    for (const auto& [path, is_tracked] : not_ignored_in(folder)) {
      if (lies_in_no_code(path.parent_path())) continue;
      if (fs::is_directory(fs::symlink_status(path))) {
        add_tracked_in(path);
      } else {
        is_tracked ? add_file(path) : note_untracked(path);
      }
    }
  }

  // An untracked file may be private, so it is sent only if trials seem to need it.
  void add_needed_untracked(const SweepSpec& spec, const SweepSettings& settings) {
    std::set<Path> required = find_code(spec.program.words(), workdir_);
    for (const FileRecord& input : settings.inputs)
      required.insert((workdir_ / input.name).lexically_normal());
    add_untracked_if([&](const Path& path) { return required.contains(path); });

    const auto is_code = [](const Path& path) {
      return is_source_file(path) || is_settings_file(path);
    };
    const auto is_private = [this](const Path& path) {
      return looks_private(workdir_, path.lexically_relative(workdir_));
    };
    add_untracked_if([&](const Path& path) { return is_code(path) && !is_private(path); });

    if (untracked_.empty()) return;
    std::set<std::string> mentioned;
    collect_names(settings.spec, mentioned);
    for (const auto& [path, size] : sizes_) {
      if (is_code(path) && size <= kMostSnapshotBytes) collect_names(read_file(path), mentioned);
    }
    add_untracked_if(
        [&](const Path& path) { return mentioned.contains(path.filename()) && !is_private(path); });
  }

 private:
  void note_untracked(const Path& path) { untracked_.insert(path); }

  void add_untracked_if(const std::function<bool(const Path&)>& is_needed) {
    std::erase_if(untracked_, [&](const Path& path) {
      if (!is_needed(path)) return false;
      add_file(path);
      return true;
    });
  }

  bool lies_in_no_code(const Path& folder) {
    if (folder == workdir_ || !folder.has_relative_path()) return false;
    if (const auto known = verdicts_.find(folder); known != verdicts_.end()) return known->second;
    return verdicts_[folder] = lies_in_no_code(folder.parent_path()) || is_never_code(folder);
  }

  void add_everything_in(const Path& folder) {
    for (const Path& path : list_folder(folder)) {
      if (lacks_git_ && path.filename() == ".gitignore") {
        throw InputError(
            "{} says what to keep from workers, and rung needs git to read it; install git, or "
            "list what workers need under `code`.",
            path.string());
      }
      if (!fs::is_directory(fs::symlink_status(path))) {
        lacks_git_ ? note_untracked(path) : add_file(path);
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
  std::set<Path> untracked_;
  bool lacks_git_ = false;
};

std::uint64_t total_of(const std::map<Path, std::uint64_t>& sizes) {
  std::uint64_t total = 0;
  for (const auto& [path, size] : sizes) total += size;
  return total;
}

// Paths from the sweep file's folder, sorted.
struct CodeList {
  std::vector<std::string> names;
  std::vector<std::string> left_out;  // Untracked files that trials might miss.
};

CodeList list_code(const SweepSpec& spec, const SweepSettings& settings) {
  const Path& workdir = settings.workdir;
  CodeLister lister(workdir);
  if (!spec.code) {
    lister.add_tracked_in(workdir);
    lister.add_needed_untracked(spec, settings);
  }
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
  CodeList list;
  for (const auto& [path, size] : sizes) list.names.push_back(path.lexically_relative(workdir));
  for (const Path& path : lister.untracked()) {
    std::error_code not_a_file;
    if (path.filename() != ".gitignore" && fs::is_regular_file(path, not_a_file) &&
        !is_invitation(path))
      list.left_out.push_back(path.lexically_relative(workdir));
  }
  return list;
}

std::string left_out_notice(std::vector<std::string> names) {
  if (const std::size_t count = names.size(); count > kLeftOutFilesNamed) {
    names.resize(kLeftOutFilesNamed);
    names.push_back(fmt::format("and {} more", count - kLeftOutFilesNamed));
  }
  return fmt::format(
      "invited workers are not sent these untracked files: {}. If trials need one, `git add` it or "
      "list it under `code`.",
      fmt::join(names, ", "));
}

}  // namespace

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
                      const SweepSettings& settings,
                      const std::function<void(const std::string&)>& notify) {
  const CodeList list = list_code(spec, settings);
  if (!list.left_out.empty()) notify(left_out_notice(list.left_out));
  // A copy keeps its file's mode, but not the protection of the folders that the file lay in.
  make_private_folder(folder.code());
  Disk disk;
  const Path draft = folder.code() / kStagingSuffix;
  disk.remove(draft);
  disk.make_folder(draft);
  RunningChecksum checksum;
  std::vector<FileRecord> files;
  for (const std::string& name : list.names) {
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
