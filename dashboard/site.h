#pragma once

#include <string>
#include <vector>

#include "dashboard/exporter.h"
#include "dashboard/fault_cache.h"
#include "dashboard/http_server.h"

namespace rung {

// What the dashboard serves of one sweep, or of the sweeps below a folder. Reads nothing outside
// that folder, and writes only by send_command. Thread-safe: each request opens the catalog for
// itself.
class Site {
 public:
  // See redaction.h.
  enum class Detail { kRedacted, kWithLogs };
  enum class Access { kReadOnly, kSteering };

  // Throws InputError if there is no sweep in or below `root`. The exporter must outlive it.
  Site(const Path& root, const Exporter& exporter, Access access = Access::kReadOnly);

  HttpResponse respond(const HttpRequest& request) const;

  // The page with every answer inside it, apart from weights and most trials' logs.
  std::string report(Detail detail) const;

 private:
  // Relative to the root, which itself is ".". Looked up afresh, so new sweeps appear.
  std::vector<std::string> sweep_paths() const;
  std::string sweeps_json() const;
  std::string sweep_in(const HttpRequest& request) const;
  HttpResponse respond_about_sweep(const HttpRequest& request) const;
  HttpResponse steer(const HttpRequest& request) const;

  Path root_;
  const Exporter& exporter_;
  Access access_;
  mutable FaultCache faults_;
};

}  // namespace rung
