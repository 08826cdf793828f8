#pragma once

#include <map>

#include "transfer/file_client.h"

namespace rung {

// Follows what changes among the plain files in and below a folder, and delivers it to the
// scheduler. For one thread at a time.
class ChangedFiles {
 public:
  // What the folder holds now counts as delivered. A name with a part that begins with `ignored` is
  // never listed.
  explicit ChangedFiles(Path folder, std::string ignored = "");

  const Path& folder() const { return folder_; }
  // The names of the files that are new or changed since the last delivery.
  std::vector<std::string> names() const { return changed_in(stamp()); }
  // Sends those files, and says which have gone. Throws as FileClient does.
  void deliver(FileClient& file_server, const v1::Place& place);

 private:
  // By name, the size and the time of the last change.
  using Stamps = std::map<std::string, std::pair<std::uint64_t, std::filesystem::file_time_type>>;

  Stamps stamp() const;
  std::vector<std::string> changed_in(const Stamps& present) const;

  Path folder_;
  std::string ignored_;
  Stamps delivered_;
};

}  // namespace rung
