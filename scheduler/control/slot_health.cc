#include "scheduler/control/slot_health.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace rung {

bool SlotHealth::is_set_aside(const std::string& slot) const {
  const auto found = slots_.find(slot);
  return found != slots_.end() && found->second.set_aside;
}

bool SlotHealth::is_any_set_aside() const {
  return has_suspected_ &&
         std::ranges::any_of(slots_, [](const auto& entry) { return entry.second.set_aside; });
}

bool SlotHealth::has_sound_slot() const {
  return std::ranges::any_of(slots_, [](const auto& entry) { return entry.second.is_sound(); });
}

SlotHealth::Ruling SlotHealth::on_progress(const std::string& slot, TrialId trial) {
  Slot& own = slots_[slot];
  own = {.has_worked = true, .failures_to_suspect = own.failures_to_suspect};
  Ruling ruling;
  if (!any_failures_) return ruling;
  for (auto& [name, other] : slots_) {
    if (other.witness != trial) continue;
    const std::set<TrialId> victims(other.failures.begin(), other.failures.end());
    ruling.rerun.insert(ruling.rerun.end(), victims.begin(), victims.end());
    ruling.notices.push_back(fmt::format(
        "slot {} is set aside for the rest of this run: {} failed there, and trial {} then trained "
        "elsewhere. Check its GPU or host. Those trials run again on other slots.",
        name, counted(std::ssize(victims), "trial"), trial));
    other.witness.reset();
    other.failures.clear();
  }
  suspect_slots(ruling);
  any_failures_ =
      std::ranges::any_of(slots_, [](const auto& entry) { return !entry.second.failures.empty(); });
  return ruling;
}

SlotHealth::Ruling SlotHealth::on_failure(const std::string& slot, TrialId trial) {
  any_failures_ = true;
  Slot& own = slots_[slot];
  // A failure on a slot that is itself in doubt proves nothing, while there is a better place to
  // try.
  const bool telling = own.is_sound() || !has_sound_slot();
  Ruling ruling;
  bool excused = false;
  for (auto& [name, other] : slots_) {
    if (other.witness != trial) continue;
    if (telling) {
      other = {.has_worked = other.has_worked,
               .failures_to_suspect = 4 * other.failures_to_suspect};
      excused = true;
    } else {
      ruling.rerun = {trial};
    }
  }
  if (!excused) own.failures.push_back(trial);
  suspect_slots(ruling);
  return ruling;
}

SlotHealth::Ruling SlotHealth::forget(const std::string& slot) {
  const auto entry = slots_.extract(slot);
  // Whether the slot was at fault can no longer be found out, so its trials run again.
  return entry && entry.mapped().witness ? Ruling{entry.mapped().failures} : Ruling();
}

void SlotHealth::suspect_slots(Ruling& ruling) {
  if (!has_sound_slot()) return;
  for (auto& [name, slot] : slots_) {
    if (slot.set_aside || slot.failures.size() < slot.failures_to_suspect) continue;
    slot.set_aside = has_suspected_ = true;
    slot.witness = slot.failures.back();
    ruling.rerun.push_back(*slot.witness);
    ruling.notices.push_back(fmt::format(
        "{} in a row on slot {}; trying trial {} elsewhere, to see whether the slot is at fault",
        counted(std::ssize(slot.failures), "failure"), name, *slot.witness));
  }
}

}  // namespace rung
