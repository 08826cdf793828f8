#pragma once

#include <exception>
#include <map>
#include <thread>
#include <vector>

#include "base/files.h"
#include "proto/trial/trial_client.h"
#include "rung/weights.h"

namespace rung {

// Writes an epoch's files: small ones at once, and large ones from a copy while the next epoch
// trains. The worker publishes them when it hears that all are written.
class CheckpointWriter {
 public:
  // The channel must outlive this. `may_defer` says whether its worker takes `written`.
  CheckpointWriter(Channel& channel, bool may_defer) : channel_(channel), may_defer_(may_defer) {}
  CheckpointWriter(const CheckpointWriter&) = delete;
  CheckpointWriter& operator=(const CheckpointWriter&) = delete;
  // Lets an epoch that was reported reach the disk, also if the next one has failed.
  ~CheckpointWriter() { join(); }

  // The tensors may change once it returns. Waits for the previous epoch's files, and throws if
  // they could not be written.
  void save(const NamedTensors& tensors, const Path& file);
  // Returns whether anything is left to write, which the epoch's report must then say.
  bool start(int epoch);

 private:
  void join();

  Channel& channel_;
  bool may_defer_;
  // By the file's name. They are used again, since fresh memory takes longer to fill.
  std::map<Path, NamedTensors> copies_;
  std::vector<Path> deferred_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace rung
