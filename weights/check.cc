#include "weights/check.h"

#include "weights/selection.h"

namespace rung::weights {
namespace {

std::optional<CheckReport::Remedy> find_remedy(Weights found, const Weights& reference) {
  CheckReport::Remedy remedy{infer_prefix_change(found, reference)};
  if (remedy.change.changes_nothing()) return std::nullopt;
  Changes ignored;
  remedy.change.apply(found, ignored);
  remedy.remaining = compare(found, reference);
  return remedy;
}

}  // namespace

CheckReport check(const CheckRequest& request) {
  const Checkpoint checkpoint = read_checkpoint(request.file);
  const Checkpoint like = read_checkpoint(request.like);
  const Weights found = weights_of(checkpoint, request.key);
  const Weights reference = reference_weights(like);
  return naming_file(request.file, [&] {
    return CheckReport{found.entries.size(), compare(found, reference),
                       find_remedy(found, reference)};
  });
}

}  // namespace rung::weights
