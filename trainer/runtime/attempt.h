#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "base/files.h"
#include "proto/trial/trial_client.h"
#include "rung/trial.h"
#include "trainer/parallel/groups.h"
#include "trainer/runtime/checkpoint_writer.h"

namespace rung {

// One launch of a trial on this rank: what Trial and Epochs are views of.
class Attempt {
 public:
  // `assignment` is the worker's `trial` message.
  Attempt(Json assignment, Channel& channel, Groups& groups);

  // Null if the message has no such field.
  const Json& field(const char* name) const;
  std::optional<Path> path(const char* name) const { return path_in(client_.trial(), name); }
  const Placement& placement() const { return placement_; }
  Groups& groups() const { return groups_; }

  // The one that is being trained.
  int epoch() const { return client_.epoch() + 1; }
  bool looping() const { return stage_ == Stage::kTraining || stage_ == Stage::kReported; }
  bool finished() const { return stage_ == Stage::kFinished; }

  void begin_loop(torch::nn::Module& model, std::vector<State> state);
  Metrics report(const std::map<std::string, Mean>& metrics);
  void warn(const std::string& text) { channel_.send({{"type", "warning"}, {"text", text}}); }
  void next_epoch();
  // Never throws: `conclude` does that for it.
  void leave_loop() noexcept;
  // Throws unless the loop ran and ended well.
  void conclude() const;

 private:
  enum class Stage { kBeforeLoop, kTraining, kReported, kPaused, kFinished };

  void restore();
  void begin_epoch();
  Metrics reduce(const std::map<std::string, Mean>& metrics);
  TrialClient::Action commit(bool last);
  bool saves() const {
    return placement_.rank == 0 && client_.checkpoint_dir() && !skips_checkpoint_;
  }

  Channel& channel_;
  TrialClient client_;
  CheckpointWriter writer_;
  Placement placement_;
  Groups& groups_;
  torch::nn::Module* model_ = nullptr;
  std::vector<State> state_;
  Stage stage_ = Stage::kBeforeLoop;
  bool skips_checkpoint_ = false;  // The sweep wants none of this epoch.
  Metrics reported_;
  std::exception_ptr failure_;
};

}  // namespace rung
