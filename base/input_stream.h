#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/files.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace rung {

// The bytes of a file or pipe, front to back, inflated if they are gzipped. Every failure is an
// InputError that names the file.
class InputStream {
 public:
  explicit InputStream(Path path);

  // Appends up to `count` bytes and returns how many: fewer only at the end of the file.
  std::size_t append_to(std::string& bytes, std::size_t count);

  const Path& path() const { return path_; }

 private:
  Path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace rung
