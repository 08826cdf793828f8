#include "base/input_stream.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>

#include "base/errors.h"

namespace rung {

InputStream::InputStream(Path path)
    : path_(std::move(path)), file_(::gzopen(path_.c_str(), "rbe"), &::gzclose) {
  if (!file_) throw_unreadable(path_, errno);
  if (is_directory(path_)) throw_unreadable(path_, EISDIR);
  ::gzbuffer(file_.get(), 1 << 17);
}

std::size_t InputStream::append_to(std::string& bytes, std::size_t count) {
  // Growing by steps keeps a count taken from a damaged header from claiming all memory.
  constexpr std::size_t kStep = 1 << 20;
  const std::size_t start = bytes.size();
  while (count > 0) {
    const std::size_t wanted = std::min(count, kStep);
    const std::size_t filled = bytes.size();
    bytes.resize(filled + wanted);
    const std::size_t got = ::gzfread(bytes.data() + filled, 1, wanted, file_.get());
    bytes.resize(filled + got);
    int status = Z_OK;
    ::gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw_unreadable(path_, errno);
    if (status != Z_OK) {
      throw InputError("{} is a {} gzip file; copy or download it again.", path_.string(),
                       status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    if (got < wanted) break;
    count -= got;
  }
  return bytes.size() - start;
}

}  // namespace rung
