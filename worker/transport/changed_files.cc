#include "worker/transport/changed_files.h"

namespace rung {

ChangedFiles::ChangedFiles(Path folder, std::string ignored)
    : folder_(std::move(folder)), ignored_(std::move(ignored)), delivered_(stamp()) {}

ChangedFiles::Stamps ChangedFiles::stamp() const {
  Stamps stamps;
  for (const std::string& name : plain_files_in(folder_)) {
    if (!ignored_.empty() && ('/' + name).find('/' + ignored_) != std::string::npos) continue;
    const Path path = folder_ / name;
    std::error_code gone;
    stamps[name] = {file_size(path, gone), last_write_time(path, gone)};
  }
  return stamps;
}

std::vector<std::string> ChangedFiles::changed_in(const Stamps& present) const {
  std::vector<std::string> changed;
  for (const auto& [name, stamp] : present) {
    if (!delivered_.contains(name) || delivered_.at(name) != stamp) changed.push_back(name);
  }
  return changed;
}

void ChangedFiles::deliver(FileClient& file_server, const v1::Place& place) {
  Stamps present = stamp();
  if (present == delivered_) return;
  v1::Seal seal;
  for (const auto& [name, stamp] : delivered_) {
    if (!present.contains(name)) seal.add_removed(name);
  }
  file_server.deliver(place, folder_, changed_in(present), seal);
  delivered_ = std::move(present);
}

}  // namespace rung
