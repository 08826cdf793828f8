#include "script/runner/pairing_by_value.h"

#include <algorithm>

#include "storage/checkpoints/checkpoint_store.h"
#include "storage/checkpoints/measured_weights.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostUnsaved = 1000;

std::set<Path> files_of(const SavedFiles::Saves& saves) {
  std::set<Path> files;
  for (const auto& [name, save] : saves) {
    if (!save.is_open) files.insert(save.files.begin(), save.files.end());
  }
  return files;
}

// Says where the weights are, unless the names in `draft` do.
void note_place(const SavedWeights::Match& match, const std::string& file, const Path& draft) {
  CheckpointRecord checkpoint;
  for (const std::string& name : files_below(draft)) checkpoint.files.push_back({name});
  const FileRecord* usual = checkpoint.model_file();
  if (match.is_usual_key && usual != nullptr && usual->name == file) return;
  const MeasuredWeights measured{match.files.size() == 1 ? file : "", match.key.value_or(""),
                                 !match.key};
  measured.write(draft);
}

}  // namespace

PairingByValue::PairingByValue(const ScriptSpec& spec, EpochReporter& epochs, SavedFiles& files,
                               Saver saver)
    : spec_(spec), epochs_(epochs), files_(files), saver_(std::move(saver)) {}

void PairingByValue::on_epoch(int epoch, const Provenance& origin, const SavedFiles::Saves& saves) {
  const std::set<Path> recent = files_of(saves);
  if (!recent.empty()) keep_late_saves(recent);
  if (origin.marks.empty() || !epochs_.wants(epoch)) return;
  if (keep_scripts_save(epoch, origin.marks, recent) || keep_own_save(epoch, origin, recent))
    return;
  unsaved_[epoch] = origin.marks;
  if (unsaved_.size() > kMostUnsaved) unsaved_.erase(unsaved_.begin());
}

void PairingByValue::on_exit() { keep_late_saves(files_of(files_.saves())); }

void PairingByValue::keep_late_saves(const std::set<Path>& recent) {
  for (const auto& [epoch, marks] : unsaved_) {
    if (epochs_.wants(epoch)) keep_scripts_save(epoch, marks, recent);
  }
  std::erase_if(unsaved_,
                [this](const auto& entry) { return !epochs_.lacks_weights(entry.first); });
}

// What else belongs in the checkpoint: all that from_pretrained reads, and what was saved at the
// same time and is no other model. A script that resumes may need anything.
std::set<Path> PairingByValue::companions_of(const Path& weights,
                                             const std::set<Path>& recent) const {
  std::set<Path> files;
  const bool is_pretrained = is_for_from_pretrained(weights);
  if (is_pretrained) {
    for (const Path& file : list_folder(weights.parent_path())) {
      const bool is_wanted = !looks_like_saved_model(file) || is_for_from_pretrained(file);
      if (is_wanted && fs::is_regular_file(fs::symlink_status(file))) files.insert(file);
    }
  }
  for (const Path& file : recent) {
    if (spec_.can_pause() || (!is_pretrained && !SavedWeights::holds_a_model(file)))
      files.insert(file);
  }
  return files;
}

bool PairingByValue::keep_scripts_save(int epoch, const Marks& marks,
                                       const std::set<Path>& recent) {
  const std::optional<SavedWeights::Match> match = saved_.find(marks, files_.weights(), recent);
  if (!match) return false;
  const Path& first = *match->files.begin();
  std::set<Path> files = companions_of(first, recent.contains(first) ? recent : std::set<Path>());
  files.insert(match->files.begin(), match->files.end());
  files_.copy(files, epochs_.draft_for(epoch));
  note_place(*match, files_.name_in_copy(first), epochs_.draft_for(epoch));
  epochs_.keep(epoch);
  return true;
}

bool PairingByValue::keep_own_save(int epoch, const Provenance& origin,
                                   const std::set<Path>& recent) {
  // A script can go on only from its own files. If it saved none, the one before must stay the
  // last.
  if (spec_.can_pause() && recent.empty()) return false;
  const Path draft = epochs_.draft_for(epoch);
  Disk().make_folder(draft);
  saver_(origin, draft);
  std::map<Path, SavedFiles::Version> written;
  for (const Path& file : list_folder(draft)) written[file];
  const std::optional<SavedWeights::Match> match = SavedWeights().find(origin.marks, written, {});
  const auto is_taken = [&](const Path& file) {
    return written.contains(draft / files_.name_in_copy(file));
  };
  if (!match || (spec_.can_pause() && std::ranges::any_of(recent, is_taken))) {
    Disk().remove(draft);
    return false;
  }
  std::set<Path> companions = companions_of({}, recent);
  std::erase_if(companions, is_taken);
  if (!companions.empty()) files_.copy(companions, draft);
  note_place(*match, match->files.begin()->filename(), draft);
  epochs_.keep(epoch);
  return true;
}

}  // namespace rung
