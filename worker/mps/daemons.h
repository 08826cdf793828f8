#pragma once

#include <map>

#include "base/gpus.h"
#include "base/process.h"

namespace rung {

// The MPS daemons that a worker's ranks can reach: the site's, or else one of the worker's own for
// each GPU. No setting of a card is changed.
//
// Each of its own runs under a rung-guard, which ends it once the worker and all its clients'
// guards have let go of their leases, however they end.
class MpsDaemons {
 public:
  enum class Kind { kNone, kPrivate, kSite };

  struct Options {
    bool allowed = true;
    bool wanted = true;  // GPUs will be shared, so it is worth starting daemons.
  };

  // What a group of ranks is started with.
  struct Access {
    std::map<std::string, std::string> environment;
    int lease = -1;  // A descriptor for their guards to hold, if any.
  };

  // Waits a few seconds at most for daemons to come up.
  MpsDaemons(const std::vector<Gpu>& gpus, Options options);
  // Waits for them to end, if no guard still holds a lease.
  ~MpsDaemons();

  // Why some GPU has no daemon, although one was wanted and the program is there.
  const std::string& fault() const { return fault_; }
  Kind kind_on(int gpu) const;
  // For ranks that see these GPUs, as clients or else outside MPS.
  Access access(const std::vector<int>& gpus, bool as_clients) const;

 private:
  struct Daemon {
    Path pipes;
    Descriptor lease;
    std::optional<Process> guard;
  };

  void start(int gpu);
  bool comes_up(const Daemon& daemon, double deadline);

  std::vector<Gpu> gpus_;
  bool allowed_;
  std::optional<Path> site_;
  std::map<int, Daemon> daemons_;
  std::string fault_;
};

}  // namespace rung
