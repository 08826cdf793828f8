#pragma once

#include <optional>
#include <vector>

#include "script/script_spec.h"
#include "storage/checkpoints/criteria.h"

namespace rung {

// Works out which epochs the saves of one file belong to, from the order of saves and lines alone.
// Pure.
//
// A program saves either before it prints an epoch's line or after, and either in every epoch or
// whenever one of its metrics is the best so far. Whether a save comes before the first line tells
// the side. A save is given an epoch for as long as one of the habits explains every save, and
// every gap without one. The user's `saves` stands in for all that.
class OrderPairing {
 public:
  struct Save {
    bool is_repeated = false;  // More than once since the last line.
  };

  struct Answer {
    std::optional<int> epoch;  // Of the save, counted from 1 in this run of the program.
    bool is_mistaken = false;  // Earlier answers may have been wrong, and no more will be given.
  };

  // A program that `resumes` knows of a best that has not been shown here, so only saving in every
  // epoch can be recognised.
  OrderPairing(ScriptSpec::Saves stated, bool resumes);

  // `save` came since the line before.
  Answer on_line(const Metrics& metrics, const std::optional<Save>& save);
  // `save` came since the last line, and differs from the one before it.
  Answer on_exit(const std::optional<Save>& save);
  // Lines have stopped coming in their true order.
  void lose_order() { side_ = Side::kNeither; }

  // Whether a save now would be the latest epoch's.
  bool expects_a_save() const;
  bool saves_before() const { return side_ == Side::kBefore; }
  bool is_settled() const { return side_ != Side::kNeither; }

 private:
  enum class Side { kOpen, kBefore, kAfter, kNeither };

  // Saving when one metric is at its best in one direction; or with no metric, always.
  struct Habit {
    std::string metric;
    double sign = 0;
    std::optional<double> best;
    bool may_save = true;  // In the latest epoch. A tie may be a gain that was rounded away.
    bool may_skip = false;

    void advance(const Metrics& metrics);
  };

  Answer answer_for(const std::optional<Save>& save, int epoch);

  bool is_stated_;
  bool resumes_;
  Side side_;
  int lines_ = 0;
  std::vector<Habit> habits_;  // Those that fit so far.
};

}  // namespace rung
