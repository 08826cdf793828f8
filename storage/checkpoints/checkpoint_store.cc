#include "storage/checkpoints/checkpoint_store.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr const char* kProbeName = ".probe";

std::string name_in_checkpoint(const std::filesystem::directory_entry& entry, const Path& staging) {
  std::string name = entry.path().lexically_relative(staging);
  if (entry.is_symlink() || (!entry.is_regular_file() && !entry.is_directory())) {
    throw Error("the checkpoint holds '{}', which is not a plain file; save a copy of it.", name);
  }
  if (printable(name) != name) {
    throw Error("the checkpoint holds '{}'; give it a name in plain UTF-8.", printable(name));
  }
  return name;
}

}  // namespace

std::string config_file_text(const Json& config) { return to_text(config, 2) + '\n'; }

std::vector<Path> list_folder(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw_file_error("list", folder, error.value());
  }
  std::vector<Path> paths(begin(entries), end(entries));
  std::ranges::sort(paths);
  return paths;
}

void CheckpointStore::create_trial(TrialId trial, std::string_view config) const {
  disk_->make_folder(folder_.checkpoints(trial));
  disk_->make_folder(folder_.logs(trial));
  std::error_code missing;
  if (std::filesystem::file_size(folder_.config(trial), missing) != config.size()) {
    disk_->write(folder_.config(trial), config);
  }
}

void CheckpointStore::sync_trial(TrialId trial) const {
  disk_->sync(folder_.config(trial));
  disk_->sync(folder_.trial(trial));
  disk_->sync(folder_.trials());
}

Path CheckpointStore::stage(CheckpointId id) const {
  Path staging = folder_.staging(id);
  disk_->make_folder(staging);
  return staging;
}

bool CheckpointStore::discard_if_empty(CheckpointId id) const {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.staging(id))) {
    if (entry.is_symlink() || !entry.is_directory()) return false;
  }
  disk_->remove(folder_.staging(id));
  return true;
}

std::vector<std::string> CheckpointStore::staged_names(CheckpointId id) const {
  const Path staging = folder_.staging(id);
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(staging)) {
    std::string name = name_in_checkpoint(entry, staging);
    if (entry.is_regular_file()) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<FileRecord> CheckpointStore::publish(
    CheckpointId id, const std::function<void(const std::vector<FileRecord>&)>& check,
    const std::map<std::string, FileRecord>& known) const {
  const Path staging = folder_.staging(id);
  std::vector<FileRecord> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(staging)) {
    const std::string name = name_in_checkpoint(entry, staging);
    if (entry.is_regular_file()) {
      files.push_back(known.contains(name) ? known.at(name) : record_file(staging, name));
    }
    disk_->sync(entry.path());
  }
  std::ranges::sort(files, {}, &FileRecord::name);
  if (check) check(files);
  disk_->sync(staging);
  disk_->rename(staging, folder_.checkpoint(id));
  disk_->sync(folder_.checkpoints(id.attempt.trial));
  return files;
}

bool TrialContents::has_heard_of(CheckpointId id) const {
  const auto last = last_reports.find(id.attempt.number);
  return last != last_reports.end() && id.epoch <= last->second;
}

Path CheckpointStore::rescue(const Path& path, const Path& base) const {
  Path target = folder_.lost_and_found() / path.lexically_relative(base);
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return target;
  while (std::filesystem::exists(target)) target += '~';
  disk_->make_folder(target.parent_path());
  disk_->rename(path, target);
  return target;
}

Cleanup CheckpointStore::match_catalog(const TrialContents& contents) const {
  Cleanup cleanup;
  const auto attempt = [&cleanup](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      cleanup.errors.emplace_back(error.what());
    }
  };
  for (const CheckpointId& id : contents.damaged) {
    attempt([&] { move_to_lost_and_found(folder_.checkpoint(id)); });
  }
  if (!contents.config.empty()) {
    attempt([&] {
      create_trial(contents.trial(), contents.config);
      disk_->sync(folder_.config(contents.trial()));
    });
  }
  link_best_weights(contents);
  std::error_code absent;  // A worker that was killed while probing has left its file.
  std::filesystem::remove(folder_.trial(contents.trial()) / kProbeName, absent);
  for (const Path& entry : list_folder(folder_.checkpoints(contents.trial()))) {
    const auto id = folder_.identify(contents.trial(), entry);
    if (!id || *id > contents.settled || std::ranges::count(contents.kept, *id) > 0 ||
        std::ranges::count(contents.damaged, *id) > 0) {
      continue;
    }
    if (entry == folder_.staging(*id) || contents.has_heard_of(*id)) {
      attempt([&] { disk_->remove(entry); });
    } else {
      attempt([&] { cleanup.rescued.push_back(move_to_lost_and_found(entry)); });
    }
  }
  return cleanup;
}

void CheckpointStore::link_best_weights(const TrialContents& contents) const {
  const Path link = folder_.best_weights(contents.trial());
  const Path weights = contents.best ? folder_.checkpoint(*contents.best) / kWeightsFile : Path();
  std::error_code missing;
  if (std::filesystem::equivalent(weights, link, missing)) return;
  // Where a checkpoint has gone missing, the link may be all that is left of it.
  if (!contents.damaged.empty()) move_to_lost_and_found(link);
  if (!contents.best) {
    disk_->remove(link);
  } else if (std::filesystem::exists(weights, missing)) {
    const Path draft = Path(link) += ".partial";
    disk_->remove(draft);
    disk_->link(weights, draft);
    disk_->rename(draft, link);
  }
}

Cleanup CheckpointStore::clear_scratch() const {
  namespace fs = std::filesystem;
  Cleanup cleanup;
  std::vector<Path> strays;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(folder_.scratch() / kMirrorsFolder, gone), end;
       !gone && entry != end; entry.increment(gone)) {
    if (entry->path().filename().string().starts_with(kAttemptFolderPrefix))
      entry.disable_recursion_pending();
    if (!entry->is_symlink() && entry->is_regular_file()) strays.push_back(*entry);
  }
  try {
    for (const Path& stray : strays) {
      cleanup.rescued.push_back(rescue(stray, folder_.scratch()));
    }
    disk_->remove(folder_.scratch());
  } catch (const Error& error) {
    cleanup.errors.emplace_back(error.what());
  }
  return cleanup;
}

void CheckpointStore::probe(TrialId trial, std::uint64_t room) const {
  std::error_code unknown;
  if (const auto left = std::filesystem::space(folder_.root(), unknown).available; left < room) {
    throw StorageError("cannot write in {}: No space left on device ({} are free)",
                       folder_.root().string(), format_bytes(left));
  }
  const Path path = folder_.trial(trial) / kProbeName;
  try {
    disk_->write(path, std::string(1 << 16, '\0'));
  } catch (const Error& error) {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
    throw StorageError(error.what());
  }
  disk_->remove(path);
}

}  // namespace rung
