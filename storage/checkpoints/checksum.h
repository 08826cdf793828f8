#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/files.h"

struct XXH3_state_s;

namespace rung {

// What a file held when it was recorded.
struct FileRecord {
  std::string name;  // Relative to the folder that the record belongs to.
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  // XXH3, 64 bits.

  bool operator==(const FileRecord&) const = default;
};

// The checksum of bytes that are given piece by piece.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(std::string_view bytes);
  std::uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

// Reads the whole of `folder / name`.
FileRecord record_file(const Path& folder, const std::string& name);

// As record_file up to 256 MiB. Of a larger file it reads 256 MiB, in blocks spread from its first
// byte to its last.
FileRecord sample_file(const Path& folder, const std::string& name);

struct FileFault {
  enum class Kind { kMissing, kDamaged };
  Kind kind;
  Path path;

  // "PATH is missing", "PATH fails its checksum".
  std::string describe() const;
};

class UnreadableFile : public Error {
 public:
  using Error::Error;
};

// The first of `files` that no longer holds what was recorded. Only a file that was read to its end
// is judged: any other throws UnreadableFile.
std::optional<FileFault> find_fault(const Path& folder, const std::vector<FileRecord>& files);

}  // namespace rung
