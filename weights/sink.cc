#include "weights/sink.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/lists.h"
#include "weights/zip/crc32.h"

namespace rung::weights {
namespace {

// The kernel copies a batch while the CRC has left it in the processor's cache.
constexpr std::size_t kBatchBytes = 1 << 20;
constexpr std::size_t kCopyCapacity = 64 << 10;
constexpr std::size_t kWorthLending = 512;
constexpr std::uint64_t kWritebackBytes = 16 << 20;

void write_gathered(const Descriptor& file, std::span<iovec> rest, const Path& path) {
  while (!rest.empty()) {
    const ssize_t count = ::writev(file.get(), rest.data(), static_cast<int>(rest.size()));
    if (count < 0 && errno != EINTR) throw_file_error("write", path, errno);
    for (std::size_t done = std::max<ssize_t>(count, 0); done > 0;) {
      iovec& first = rest.front();
      const std::size_t step = std::min(done, first.iov_len);
      first = {static_cast<char*>(first.iov_base) + step, first.iov_len - step};
      done -= step;
      if (first.iov_len == 0) rest = rest.subspan(1);
    }
  }
}

}  // namespace

FileSink::FileSink(const Descriptor& file, Path path, Writeback writeback)
    : file_(&file), path_(std::move(path)), writeback_(writeback) {
  copies_.reserve(kCopyCapacity);
}

void FileSink::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (bytes.size() > kCopyCapacity / 2) {
    lend(bytes);
    flush();
    return;
  }
  if (copies_.size() + bytes.size() > kCopyCapacity || pieces_.size() == IOV_MAX) flush();
  const char* copy = copies_.data() + copies_.size();
  copies_.append(bytes);
  pending_ += bytes.size();
  if (pieces_.size() > summed_ && pieces_.back().data() + pieces_.back().size() == copy) {
    pieces_.back() = {pieces_.back().data(), pieces_.back().size() + bytes.size()};
  } else {
    pieces_.emplace_back(copy, bytes.size());
  }
}

void FileSink::lend(std::string_view bytes) {
  if (bytes.size() < kWorthLending) return write(bytes);
  while (!bytes.empty()) {
    if (pending_ >= kBatchBytes || pieces_.size() == IOV_MAX) flush();
    pieces_.push_back(bytes.substr(0, kBatchBytes));
    pending_ += pieces_.back().size();
    bytes.remove_prefix(pieces_.back().size());
  }
}

void FileSink::flush() {
  sum_pieces();
  std::vector<iovec> vectors = transformed(pieces_, [](std::string_view piece) {
    return iovec{const_cast<char*>(piece.data()), piece.size()};
  });
  write_gathered(*file_, vectors, path_);
  if (observer_) observer_(pieces_, pending_);
  flushed_ += std::exchange(pending_, 0);
  pieces_.clear();
  copies_.clear();
  summed_ = 0;

  const std::uint64_t settled = flushed_ - flushed_ % kWritebackBytes;
  if (writeback_ == Writeback::kEager && settled > written_back_) {
    // Only a hint: the fsync reports whatever goes wrong.
    ::sync_file_range(file_->get(), static_cast<off_t>(written_back_),
                      static_cast<off_t>(settled - written_back_), SYNC_FILE_RANGE_WRITE);
    written_back_ = settled;
  }
}

void FileSink::begin_crc() {
  summed_ = pieces_.size();
  summing_ = true;
  crc_ = 0;
}

std::uint32_t FileSink::end_crc() {
  sum_pieces();
  summing_ = false;
  return crc_;
}

void FileSink::sum_pieces() {
  for (; summing_ && summed_ < pieces_.size(); ++summed_) crc_ = crc32(pieces_[summed_], crc_);
}

}  // namespace rung::weights
