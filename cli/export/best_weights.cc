#include "cli/export/best_weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/console.h"
#include "base/errors.h"
#include "base/lists.h"
#include "base/text.h"
#include "deploy/nan_weights.h"
#include "deploy/onnx_model.h"
#include "storage/checkpoints/disk.h"
#include "weights/convert.h"
#include "weights/selection.h"

namespace rung::cli {
namespace {

const CheckpointRecord& require_checkpoint(const RankedTrial& best, const SweepFolder& folder) {
  if (best.checkpoint) return *best.checkpoint;
  if (const Path output = folder.output(best.trial); std::filesystem::exists(output)) {
    throw Error(
        "trial {} has no weights that are known to be those of epoch {}, or they were pruned. What "
        "its script wrote is in {}.",
        best.trial, best.epoch, output.string());
  }
  throw Error("trial {} has no weights: it saved none, or they were pruned.", best.trial);
}

// All of a checkpoint's files. Only of one that rung.huggingface wrote is it known which serve
// nothing but further training; they are twice the size of the model, and are left out.
std::vector<FileRecord> files_to_copy(const CheckpointRecord& checkpoint) {
  constexpr std::string_view kMark = "state.huggingface.pt";
  constexpr std::array<std::string_view, 5> kTraining = {kMark, "optimizer.pt", "scheduler.pt",
                                                         "scaler.pt", "trainer_state.json"};
  std::vector<FileRecord> files = checkpoint.files;
  std::erase_if(files, [](const FileRecord& file) { return file.name == kMeasuredFile; });
  if (std::ranges::count(files, kMark, &FileRecord::name) > 0) {
    std::erase_if(files,
                  [&](const FileRecord& file) { return std::ranges::count(kTraining, file.name); });
  }
  return files;
}

std::string names_in(const CheckpointRecord& checkpoint) {
  return shortened(joined(transformed(files_to_copy(checkpoint), &FileRecord::name)), 300);
}

void require_file(const CheckpointRecord& checkpoint, const std::string& name) {
  if (std::ranges::count(checkpoint.files, name, &FileRecord::name) > 0) return;
  throw InputError("--file is {}, but the checkpoint has only {}.", name, names_in(checkpoint));
}

std::optional<std::string> key_to_take(const MeasuredWeights& measured, const Path& source,
                                       const WeightsDestination& to) {
  if (to.key || to.file.value_or(measured.file) != measured.file) return to.key;
  if (!measured.is_one_of_several) return measured.key.empty() ? to.key : measured.key;
  const weights::Checkpoint saved = weights::read_checkpoint(source);
  std::vector<std::string> keys;
  for (const weights::Candidate& each : weights::survey_weights(saved).candidates)
    keys.push_back("--key " + shell_quoted(each.place));
  throw InputError(
      "the script ran several of the models in {} for that metric. Choose one with {}, or copy the "
      "file with --out model/.",
      measured.file, fmt::join(keys, " or "));
}

// The copy appears whole, with every file's checksum verified, or not at all.
bool copy_checkpoint(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& best,
                     const WeightsDestination& to) {
  const CheckpointRecord& checkpoint = require_checkpoint(best, folder);
  std::vector<FileRecord> files = files_to_copy(checkpoint);
  Path source = folder.checkpoint(checkpoint.id);
  // from_pretrained reads the folder that the script saved to, and not one above it.
  if (const Path weights = to.file.value_or(best.measured(folder).file);
      weights.has_parent_path() && is_for_from_pretrained(source / weights)) {
    const Path below = weights.parent_path();
    std::erase_if(files,
                  [&](const FileRecord& file) { return Path(file.name).parent_path() != below; });
    for (FileRecord& file : files) file.name = Path(file.name).filename();
    source /= below;
  }
  const Path out = std::filesystem::absolute(to.path).lexically_normal().parent_path();
  if (std::filesystem::exists(out) && !std::filesystem::is_empty(out)) {
    throw InputError("{} is not empty; name a new folder.", out.string());
  }
  Disk disk;
  const Path draft = Path(out) += ".partial";
  if (std::filesystem::exists(draft))
    throw InputError("{} is in the way; remove it.", draft.string());
  try {
    disk.make_folder(out.parent_path());
    for (const FileRecord& file : files) {
      if (!std::filesystem::exists(source / file.name))
        throw Error("{} is missing; see `rung verify`.", (source / file.name).string());
      std::filesystem::create_directories((draft / file.name).parent_path());
      std::filesystem::copy_file(source / file.name, draft / file.name);
    }
    if (const auto fault = find_fault(draft, files)) {
      throw Error("the copy of {}; see `rung verify`.", fault->describe());
    }
    for (const FileRecord& file : files) disk.sync(draft / file.name);
    if (std::filesystem::exists(folder.preprocessing())) {
      disk.write(draft / folder.preprocessing().filename(), read_file(folder.preprocessing()));
    }
    disk.rename(draft, out);
  } catch (const std::exception&) {
    disk.remove(draft);
    if (catalog.has_checkpoint(checkpoint.id)) throw;
    return false;
  }
  if (to.quiet) return true;
  tell_user(
      fmt::format("rung: wrote {} in {}", counted(std::ssize(files), "file"), to.path.string()));
  return true;
}

// Has `write` make the file, and puts the sweep's preprocessing.json, if it has one, beside it.
bool write_with_preprocessing(const SweepFolder& folder, const WeightsDestination& to,
                              const std::function<bool()>& write) {
  const Path beside = to.path.parent_path() / folder.preprocessing().filename();
  const bool preprocessed = std::filesystem::exists(folder.preprocessing());
  const std::string preprocessing = preprocessed ? read_file(folder.preprocessing()) : "";
  if (preprocessed && !to.force && std::filesystem::exists(beside) &&
      read_file(beside) != preprocessing) {
    throw InputError(
        "{} belongs to other weights; choose another folder, or add --force to replace it.",
        beside.string());
  }
  if (!write()) return false;
  if (preprocessed) write_file_atomically(beside, preprocessing);
  if (to.quiet) return true;
  tell_user(fmt::format("rung: wrote {}{}", to.path.string(),
                        preprocessed ? " and " + beside.string() : ""));
  return true;
}

}  // namespace

Path require_weights(const RankedTrial& best, const SweepFolder& folder) {
  if (const auto weights = best.weights(folder)) return *weights;
  throw Error(
      "trial {} saved no single file of weights, but {}. Choose one with --file, or to copy them "
      "all, give --out a folder, as in --out model/.",
      best.trial, names_in(require_checkpoint(best, folder)));
}

std::optional<std::string> suggested_destination(const RankedTrial& best,
                                                 const SweepFolder& folder) {
  if (!best.checkpoint) return std::nullopt;
  const auto weights = best.weights(folder);
  const bool is_one_file =
      weights && !is_for_from_pretrained(*weights) && !best.measured(folder).is_one_of_several;
  return is_one_file ? "model.pt" : "model/";
}

bool export_weights(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& best,
                    const WeightsDestination& to) {
  if (to.file) require_file(require_checkpoint(best, folder), *to.file);
  refuse_nan(best, folder, {to.file, to.key});
  if (!to.path.has_filename()) return copy_checkpoint(catalog, folder, best, to);
  const Path source =
      to.file ? folder.checkpoint(best.checkpoint->id) / *to.file : require_weights(best, folder);
  const std::optional<std::string> key = key_to_take(best.measured(folder), source, to);
  return write_with_preprocessing(folder, to, [&] {
    try {
      weights::ConvertOptions options;
      options.force = to.force;
      options.keep_keys = true;
      options.key = key;
      weights::convert(source, to.path, options);
    } catch (const std::exception&) {
      if (catalog.has_checkpoint(best.checkpoint->id)) throw;
      return false;
    }
    return true;
  });
}

bool export_onnx(const Members& members, const SweepFolder& folder, const WeightsDestination& to) {
  if (!to.force && std::filesystem::exists(to.path))
    throw InputError("{} already exists; add --force to replace it.", to.path.string());
  if (const Path parent = to.path.parent_path(); !parent.empty() && !is_directory(parent))
    throw InputError("there is no folder {} for --out; make it first.", parent.string());
  return write_with_preprocessing(folder, to, [&] {
    try {
      write_file_atomically(to.path, onnx_model(members.manifest()));
    } catch (const MissingWeights&) {
      return false;
    }
    return true;
  });
}

}  // namespace rung::cli
