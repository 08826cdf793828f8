#include "cli/export/best_weights.h"

#include <fmt/ranges.h>

#include "base/console.h"
#include "base/errors.h"
#include "base/text.h"
#include "storage/checkpoints/disk.h"
#include "weights/convert.h"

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

// The copy appears whole, with every file's checksum verified, or not at all.
bool copy_checkpoint(const RankedTrial& best, const SweepFolder& folder,
                     const WeightsDestination& to) {
  const CheckpointRecord& checkpoint = require_checkpoint(best, folder);
  const Path source = folder.checkpoint(checkpoint.id);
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
    std::filesystem::copy(source, draft, std::filesystem::copy_options::recursive);
    if (const auto fault = find_fault(draft, checkpoint.files)) {
      throw Error("the copy of {}; see `rung verify`.", fault->describe());
    }
    for (const FileRecord& file : checkpoint.files) disk.sync(draft / file.name);
    if (std::filesystem::exists(folder.preprocessing())) {
      disk.write(draft / folder.preprocessing().filename(), read_file(folder.preprocessing()));
    }
    disk.rename(draft, out);
  } catch (const std::exception&) {
    disk.remove(draft);
    if (std::filesystem::exists(source)) throw;
    return false;
  }
  tell_user(fmt::format("rung: wrote {} in {}", counted(std::ssize(checkpoint.files), "file"),
                        to.path.string()));
  return true;
}

}  // namespace

Path require_weights(const RankedTrial& best, const SweepFolder& folder) {
  if (const auto weights = best.weights(folder)) return *weights;
  const CheckpointRecord& checkpoint = require_checkpoint(best, folder);
  std::vector<std::string> names;
  names.reserve(checkpoint.files.size());
  for (const FileRecord& file : checkpoint.files) names.push_back(file.name);
  throw Error(
      "trial {} saved no single file of weights, but {}. To copy them all, give --out a folder, as "
      "in --out model/.",
      best.trial, shortened(fmt::format("{}", fmt::join(names, ", ")), 300));
}

bool export_weights(const RankedTrial& best, const SweepFolder& folder,
                    const WeightsDestination& to) {
  if (!to.path.has_filename()) return copy_checkpoint(best, folder, to);
  const Path source = require_weights(best, folder);
  const Path& out = to.path;
  const Path beside = out.parent_path() / folder.preprocessing().filename();
  const bool preprocessed = std::filesystem::exists(folder.preprocessing());
  const std::string preprocessing = preprocessed ? read_file(folder.preprocessing()) : "";
  if (preprocessed && !to.force && std::filesystem::exists(beside) &&
      read_file(beside) != preprocessing) {
    throw InputError(
        "{} belongs to other weights; choose another folder, or add --force to replace it.",
        beside.string());
  }
  try {
    weights::ConvertOptions options;
    options.force = to.force;
    options.keep_keys = true;
    weights::convert(source, out, options);
  } catch (const Error&) {
    if (std::filesystem::exists(source)) throw;
    return false;
  }
  if (preprocessed) write_file_atomically(beside, preprocessing);
  tell_user(
      fmt::format("rung: wrote {}{}", out.string(), preprocessed ? " and " + beside.string() : ""));
  return true;
}

}  // namespace rung::cli
