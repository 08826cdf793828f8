#pragma once

#include <optional>
#include <vector>

#include "script/script_spec.h"

namespace rung {

// Works out which epoch's weights a script has just saved. Pure; times are seconds on any one
// clock.
//
// The caller sees saves and epochs' lines in their true order. Whether the script saves before or
// after it prints shows from the first of each, and is then checked against the clock: training
// takes the time, so a save lies nearer to its own line than to the other. Where the two disagree,
// or the script's habit is open, the answer is that there is no telling.
class WeightsPairing {
 public:
  // When the first and the last of its files were finished.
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
  // With the first line at `time`: what was saved before this, such as a vocabulary or untrained
  // weights, is too early to be an epoch's.
  double setup_ends(double time) const;
  // Lines have stopped coming in their true order, so that only the script's end can be trusted.
  void lose_order() { order_ = Order::kUnclear; }
  // A save has settled, with no line since. No answer means to ask again at the next line.
  std::optional<Answer> on_settled(const Save& save);
  // The script has ended well, leaving weights that have not been kept.
  Answer on_exit(const std::optional<Save>& save);

  // Until when the latest epoch's report should wait, in case a save follows its line.
  double wait_until() const;
  // Whether a save that has begun at this time shows that the first answer was a mistake: the
  // script saved its untrained weights, and otherwise saves after it prints.
  bool retracts_first_answer(double time);

 private:
  enum class Order { kOpen, kBefore, kAfter, kUnclear };

  struct Epoch {
    std::optional<double> loss;
    double time = 0;
  };

  int latest() const { return static_cast<int>(epochs_.size()) - 1; }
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
  double on_probation_until_ = 0;
};

}  // namespace rung
