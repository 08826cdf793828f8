#pragma once

#include <functional>

#include "scheduler/control/commands.h"
#include "storage/catalog/catalog_writer.h"

// Requests reach the holder of a sweep's lock as files in the sweep folder, and so do its answers.
// That works from any host that sees the folder, and a file's owner shows who is asking.

namespace rung {

// The asker's side. Destroying it withdraws the request, unless that has been read.
class PostedRequest {
 public:
  // Throws Error unless the user owns the sweep.
  PostedRequest(const SweepFolder& folder, const SteeringCommand& command);
  PostedRequest(const PostedRequest&) = delete;
  PostedRequest& operator=(const PostedRequest&) = delete;
  ~PostedRequest() { remove_files(); }

  // Nothing until it has come. Throws InputError if it is a refusal.
  std::optional<ChangeRecord> answer() const;

 private:
  void remove_files() const;

  Path request_;
};

struct RequestHandler {
  std::function<ChangeRecord(const SteeringRequest&)> apply;  // Refuses by throwing InputError.
  std::function<void()> commit;
};

// The holder's side: applies each of the owner's requests, commits, and only then answers.
void serve_requests(const SweepFolder& folder, CatalogWriter& catalog,
                    const RequestHandler& handler);

}  // namespace rung
