#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

// NVIDIA's Multi-Process Service runs the work of several processes on a GPU at once, where the
// driver alone would give each a turn.

namespace rung {

inline constexpr const char* kMpsProgram = "nvidia-cuda-mps-control";
inline constexpr const char* kPipesVariable = "CUDA_MPS_PIPE_DIRECTORY";
// Set for a rank that is a client of MPS, to the folder of its daemon's pipes.
inline constexpr const char* kMpsVariable = "RUNG_MPS_PIPES";
// A guard holds this open for as long as its rank may need the worker's own daemon.
inline constexpr int kMpsLeaseDescriptor = 4;

// Talks to the daemon whose pipes are in one folder. No call throws, and a question that is not
// answered within a few seconds is given up.
class MpsControl {
 public:
  explicit MpsControl(Path pipes) : pipes_(std::move(pipes)) {}

  bool is_up(double seconds_to_answer) const;
  // Has the server drop those of these processes that are its clients.
  void terminate_clients(const std::vector<pid_t>& processes) const;
  void quit() const;

 private:
  // Nothing if there is no answer in time.
  std::optional<std::string> ask(const std::string& command, double seconds) const;
  // A question that is asked beside another may get an empty answer, so rung's processes take
  // turns. One lasts until the descriptor closes.
  Descriptor take_turn() const;

  Path pipes_;
};

// Whether this process's descendants are clients of MPS.
bool is_under_mps();
// Call it before any signal that may end a rank's processes: a client that dies with work on the
// GPU can hang all the others. They may themselves hang afterwards, so they must then be killed.
void release_from_mps(const std::vector<pid_t>& processes);

}  // namespace rung
