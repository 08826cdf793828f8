#include "worker/ranks/trainer_message.h"

#include "base/errors.h"
#include "base/json.h"

namespace rung {

Json parse_trainer_message(std::string_view line) {
  // A `reduce` has three keys to a metric.
  static const std::string origin =
      fmt::format("a message from the trainer, which may hold at most {} metrics,", kMostMetrics);
  Json message = parse_json(line, origin, 4 * kMostMetrics);
  if (!message.is_object()) throw Error("a message from the trainer is not a JSON object.");
  return message;
}

}  // namespace rung
