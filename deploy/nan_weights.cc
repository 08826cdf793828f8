#include "deploy/nan_weights.h"

#include "base/errors.h"
#include "base/text.h"
#include "weights/nan.h"

namespace rung {
namespace {

std::vector<Path> files_to_search(const RankedTrial& result, const SweepFolder& folder,
                                  const WeightsChoice& choice) {
  const Path checkpoint = folder.checkpoint(result.checkpoint->id);
  if (choice.file) return {checkpoint / *choice.file};
  if (const auto weights = result.weights(folder)) return {*weights};
  std::vector<Path> files;
  for (const FileRecord& file : result.checkpoint->files) files.push_back(checkpoint / file.name);
  return files;
}

std::vector<std::string> keys_with_nan_if_readable(const Path& file,
                                                   const std::optional<std::string>& key) {
  try {
    return weights::keys_with_nan(file, key);
  } catch (const Error&) {
    return {};  // It holds no weights, or whoever takes them next says what is wrong.
  }
}

}  // namespace

std::optional<std::string> describe_nan(const RankedTrial& result, const SweepFolder& folder,
                                        const WeightsChoice& choice) {
  if (!result.checkpoint) return std::nullopt;
  const MeasuredWeights measured = result.measured(folder);
  std::optional<std::string> key = choice.key;
  if (!key && !measured.key.empty() && choice.file.value_or(measured.file) == measured.file)
    key = measured.key;
  for (const Path& file : files_to_search(result, folder, choice)) {
    const std::vector<std::string> keys = keys_with_nan_if_readable(file, key);
    if (keys.empty()) continue;
    return fmt::format(
        "the weights of trial {} hold NaN in {}, first in '{}', so it seems to have diverged. "
        "Choose another trial. If the NaN is meant, take them from {} in the sweep's folder.",
        result.trial, counted(std::ssize(keys), "tensor"), shortened(keys[0], 100),
        file.lexically_relative(folder.root()).string());
  }
  return std::nullopt;
}

void refuse_nan(const RankedTrial& result, const SweepFolder& folder, const WeightsChoice& choice) {
  if (const auto message = describe_nan(result, folder, choice)) throw InputError("{}", *message);
}

}  // namespace rung
