#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "rung/group.h"
#include "rung/state.h"

namespace rung {

using Json = nlohmann::ordered_json;
using Metrics = std::map<std::string, double>;

// One rank's mean of a metric, and the number of samples behind it.
struct Mean {
  Mean() = default;
  // As an aggregate it could be made from one number, and calls of `report` would be ambiguous.
  Mean(double mean, std::int64_t count) : value(mean), samples(count) {}

  double value = 0;
  std::int64_t samples = 0;
};

class Attempt;

// The range that Trial::epochs returns. Epochs count from 1.
class Epochs {
 public:
  struct Iterator {
    int operator*() const;
    // Checkpoints the epoch and waits for the scheduler's decision.
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const;

    Attempt* attempt;
  };

  explicit Epochs(Attempt& attempt) : attempt_(&attempt) {}
  Epochs(const Epochs&) = delete;
  Epochs& operator=(const Epochs&) = delete;
  // Leaving the loop after a report completes the trial at that epoch.
  ~Epochs();

  Iterator begin() const { return {attempt_}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  Attempt* attempt_;
};

// One rank's view of a trial, valid until the function given to rung::main returns. For one thread.
class Trial {
 public:
  explicit Trial(Attempt& attempt) : attempt_(&attempt) {}

  // The values drawn from the sweep's space.
  const Json& config() const;
  // The sweep file's `trainer` section with each $name filled in; null with `command`.
  const Json& trainer() const;
  std::int64_t id() const;
  // Which of its configuration's `repeats` this is, from 0.
  int repeat() const;
  std::uint64_t seed() const;
  std::uint64_t sweep_seed() const;
  int max_epochs() const;
  // In a sweep of steps, where the report of that epoch is due; otherwise nothing.
  std::optional<std::int64_t> step_due(int epoch) const;
  c10::Device device() const;
  int rank() const;
  int world_size() const;
  int local_rank() const;
  int local_world_size() const;
  int num_nodes() const;
  std::filesystem::path sweep_dir() const;
  // The checkpoint that this launch continues from, if any.
  std::optional<std::filesystem::path> resume_dir() const;
  // False if the loop ended for a pause, or has not ended.
  bool finished() const;

  // The trial's ranks, for tensors on `device`. All must ask together. Joined on first use, and
  // kept from trial to trial.
  Group& group(c10::Device device, Transport transport = Transport::kAuto);
  Group& group() { return group(device()); }

  // Restores the model and the state (or loads the sweep's init_weights), then yields each epoch
  // until the trial pauses or stops. Each epoch seeds LibTorch, and must end with one report.
  Epochs epochs(torch::nn::Module& model, std::vector<State> state = {});

  // Returns the sample-weighted means over all ranks, and saves the weights as they are now. The
  // other state is saved when the loop's body ends.
  Metrics report(const std::map<std::string, Mean>& metrics);
  Metrics report(const Metrics& metrics, std::int64_t samples = 1);

  // The user of the sweep is shown each text once.
  void warn(const std::string& text);

 private:
  Attempt* attempt_;
};

// The one trial that a program runs, for debugging, when it is started without rung.
struct Standalone {
  Json config = Json::object();
  int max_epochs = 1;
};

// Calls `train` for each trial that the worker sends, and returns the process's exit status. An
// exception fails only that trial. LibTorch is seeded before each call, and flushes denormals.
int main(const std::function<void(Trial&)>& train, const Standalone& standalone = {});

}  // namespace rung
