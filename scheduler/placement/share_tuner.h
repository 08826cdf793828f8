#pragma once

#include <array>
#include <map>
#include <optional>

#include "base/moments.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// Finds how many trials should share a GPU of one model, for the sweep to get on fastest. Pure.
//
// An epoch costs its share of the GPU's time: a second beside three others costs a quarter. The
// lower the cost, the more epochs a second. Widths are tried in powers of two, and each must be a
// little cheaper than the best below it. Configurations differ in speed, so where a trial has run
// at two widths it is compared with itself.
class ShareTuner {
 public:
  struct Epoch {
    TrialId trial = 0;
    double seconds = 0;
    double cost = 0;
    bool is_first = false;     // Of its attempt, so it includes the start.
    bool is_doubtful = false;  // Its time may say little of how the GPU was shared.
  };

  void on_epoch(const Epoch& epoch);
  // A GPU with one trial was busy for so much of the last moment. A high share says nothing, but a
  // low one shows that there is room.
  void on_alone(int busy_percent);
  // An attempt has ended well after so many epochs, the last of which was `last`.
  void on_end(int epochs, const Epoch& last);

  // `waited` is the seconds since the first trial began.
  int width(double waited) const;
  // False while it is trying a width that it has not measured.
  bool has_settled() const { return has_settled_; }

 private:
  // What was seen at widths near one power of two.
  struct Level {
    // By trial, of later epochs and of first ones.
    std::array<std::map<TrialId, Moments>, 2> costs;
    int samples = 0;
    double gpu_seconds = 0;  // Of those samples.

    void count(const Epoch& sample) {
      ++samples;
      gpu_seconds += sample.cost;
    }
  };

  Level& level_of(const Epoch& epoch);
  std::optional<double> speed_up(const Level& from, const Level& to) const;
  void choose();

  std::map<int, Level> levels_;
  std::optional<int> level_;  // Absent until one has been measured.
  bool has_settled_ = false;
  bool has_seen_an_epoch_ = false;
  int busiest_alone_ = 0;
  bool knows_how_busy_ = false;
  // Until attempts end, they are taken to have the usual max_epochs.
  double attempts_ = 1;
  double later_epochs_ = 8;
  int attempts_since_settling_ = 0;
  int second_looks_ = 0;
};

}  // namespace rung
