#include "cli/export/best_weights.h"

#include "base/console.h"
#include "base/errors.h"
#include "weights/convert.h"

namespace rung::cli {

Path require_weights(const RankedTrial& best, const SweepFolder& folder) {
  if (const auto weights = best.weights(folder)) return *weights;
  throw Error("trial {} has no weights: it saved none, or they were pruned.", best.trial);
}

bool export_weights(const RankedTrial& best, const SweepFolder& folder,
                    const WeightsDestination& to) {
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
