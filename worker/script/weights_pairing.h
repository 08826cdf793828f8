#pragma once

#include <optional>
#include <vector>

#include "script/script_spec.h"

namespace rung {

// Works out which epoch's weights a script has just saved. Pure; times are seconds on any one
// clock.
//
// The caller sees saves and epochs' lines in their true order. Training takes the time, so a save
// lies beside its own line, and that shows whether the script saves before or after it prints. Once
// that is known, it also settles epochs too short to time. Of a save that lies beside neither line,
// or on the wrong side, there is no telling.
class WeightsPairing {
 public:
  // When it was first seen to be written, and when its last file was finished.
  struct Save {
    double first = 0;
    double last = 0;
    bool repeated = false;  // It was saved more than once since the last line.
  };

  struct Answer {
    std::optional<int>
        epoch;  // Counted from 1 in this run of the script. None if it is not to be kept.
    bool unclear = false;  // And that is because there is no telling.
  };

  WeightsPairing(const ScriptSpec& spec, double start);

  // An epoch's line has come. `save` is what was saved since the last, and has yet to be answered
  // for.
  Answer on_line(std::optional<double> loss, double time, const std::optional<Save>& save);
  // The script has been held still since its latest line, and goes on only now.
  void on_release(double time);
  // Whether a save before the first line, which comes at `time`, is too early to be that epoch's.
  // It may be a vocabulary, or untrained weights.
  bool is_setup(const Save& save, double time) const;
  // Lines have stopped coming in their true order, so that only the script's end can be trusted.
  void lose_order() { order_ = Order::kUnclear; }
  // A save has settled, with no line since. No answer means to ask again at the next line.
  std::optional<Answer> on_settled(const Save& save);
  // The script has ended well, leaving weights that have not been kept. They were finished at
  // `saved`, and `save` is set if that is known to be after the last line.
  Answer on_exit(double saved, const std::optional<Save>& save);

  // Until when the latest epoch's report should wait, in case a save follows its line.
  double wait_until() const;

 private:
  enum class Order { kOpen, kBefore, kAfter, kUnclear };

  struct Epoch {
    std::optional<double> loss;
    double time = 0;
  };

  int latest() const { return static_cast<int>(epochs_.size()) - 1; }
  bool expects_a_save_to_follow() const;
  double prompt_until() const;
  std::optional<int> epoch_between_lines(const Save& save);
  bool is_worth_keeping(int epoch) const;
  Answer keep(int epoch);
  int best_epoch() const;

  const ScriptSpec& spec_;
  Order order_;
  std::vector<Epoch> epochs_;  // From the start, as epoch 0.
  int last_kept_ = 0;
  std::optional<double> best_kept_;
};

}  // namespace rung
