#include "base/cadence.h"

#include <fmt/format.h>

namespace rung {

// The last report may come early, and a trial that is trained further counts on from there.
std::int64_t Cadence::due(std::int64_t epoch) const {
  if (!in_steps()) return epoch;
  const std::int64_t last = (max_steps - 1) / report_every + 1;
  return epoch < last ? epoch * report_every : max_steps + (epoch - last) * report_every;
}

std::optional<std::int64_t> Cadence::epoch_due_at(std::int64_t step) const {
  if (!in_steps()) return step;
  const std::int64_t epoch = (step - 1) / report_every + 1;
  return due(epoch) == step ? std::optional(epoch) : std::nullopt;
}

std::string Cadence::place(std::int64_t epoch) const {
  return fmt::format("{} {}", unit(), due(epoch));
}

}  // namespace rung
