#pragma once

#include <string>
#include <vector>

#include "dashboard/http_server.h"

namespace rung {

// What the dashboard serves of one sweep, or of the sweeps below a folder. Only reads, and nothing
// outside that folder. Thread-safe: each request opens the catalog for itself.
class Site {
 public:
  // Throws InputError if there is no sweep in or below `root`.
  explicit Site(const Path& root);

  HttpResponse respond(const HttpRequest& request) const;

  // The page with every answer inside it, apart from weights and all but the most telling logs.
  std::string report() const;

 private:
  // Relative to the root, which itself is ".". Looked up afresh, so new sweeps appear.
  std::vector<std::string> sweep_paths() const;
  std::string sweeps_json() const;

  Path root_;
};

}  // namespace rung
