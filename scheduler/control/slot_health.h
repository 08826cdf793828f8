#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/checkpoints/layout.h"

namespace rung {

// Tells a bad slot, such as one with a broken GPU, from a run of bad configurations. Pure.
//
// A slot on which several trials fail in a row, while another does well, gets no more work, and the
// last of those trials runs again as a witness. If it trains elsewhere the slot is at fault, and
// the others run again too. If it fails there as well, the slot is cleared.
class SlotHealth {
 public:
  struct Ruling {
    std::vector<TrialId> rerun;  // Failed trials that get another go.
    std::vector<std::string> notices;
  };

  // A trial has finished an epoch on the slot.
  Ruling on_progress(const std::string& slot, TrialId trial);
  // A trial has failed for good on the slot.
  Ruling on_failure(const std::string& slot, TrialId trial);
  // The slot's worker has gone, and its name may be given to another.
  Ruling forget(const std::string& slot);

  bool is_set_aside(const std::string& slot) const;
  bool is_any_set_aside() const;

 private:
  static constexpr std::size_t kFailuresToSuspect = 3;

  struct Slot {
    bool has_worked = false;
    bool set_aside = false;
    std::vector<TrialId> failures;  // Since it last worked.
    std::size_t failures_to_suspect = kFailuresToSuspect;
    std::optional<TrialId> witness;  // While it is set aside, and the outcome is open.

    bool is_sound() const { return has_worked && !set_aside && failures.empty(); }
  };

  bool has_sound_slot() const;
  void suspect_slots(Ruling& ruling);

  std::map<std::string, Slot> slots_;
  bool any_failures_ = false;   // Spares a healthy sweep all the work.
  bool has_suspected_ = false;  // Likewise.
};

}  // namespace rung
