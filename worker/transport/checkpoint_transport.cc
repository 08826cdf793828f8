#include "worker/transport/checkpoint_transport.h"

namespace rung {

CheckpointId checkpoint_to_resume(const v1::Start& start) {
  return {{start.resumes_parent() ? start.parent() : start.trial(), start.resume_attempt()},
          start.epoch()};
}

std::vector<FileRecord> records_of(const google::protobuf::RepeatedPtrField<v1::File>& files) {
  std::vector<FileRecord> records;
  for (const v1::File& file : files) records.push_back({file.name(), file.size(), file.checksum()});
  return records;
}

void CheckpointTransport::fetch(const v1::Start& start) {
  const Path folder = store_.folder().checkpoint(checkpoint_to_resume(start));
  if (const auto fault = find_fault(folder, records_of(start.resume_files()))) {
    throw DamagedCheckpoint(fault->describe());
  }
}

}  // namespace rung
