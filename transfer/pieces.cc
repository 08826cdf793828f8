#include "transfer/pieces.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/lists.h"
#include "base/text.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr std::uint64_t kPieceBytes = 512 << 10;
constexpr std::uint64_t kWriteBackBytes = 8 << 20;

[[noreturn]] void throw_unreadable_file(const Path& path) {
  throw UnreadableFile("cannot read {}: {}", path.string(), std::strerror(errno));
}

}  // namespace

Entries to_entries(const std::vector<FileRecord>& files) {
  Entries entries;
  for (const FileRecord& file : files) {
    v1::File& entry = *entries.Add();
    entry.set_name(file.name);
    entry.set_size(file.size);
    entry.set_checksum(file.checksum);
  }
  return entries;
}

std::vector<FileRecord> to_records(const Entries& entries) {
  return transformed(entries, [](const v1::File& entry) {
    return FileRecord{entry.name(), entry.size(), entry.checksum()};
  });
}

v1::Place place_of(v1::Place::Kind kind, CheckpointId id) {
  v1::Place place;
  place.set_kind(kind);
  place.set_trial(id.attempt.trial);
  place.set_attempt(id.attempt.number);
  place.set_epoch(id.epoch);
  return place;
}

Path path_within(const Path& folder, const std::string& name) {
  bool escapes = name.empty() || name.starts_with('/') || name.find('\0') != std::string::npos;
  Path path = folder;
  for (const Path& part : Path(name)) {
    std::error_code absent;
    escapes = escapes || part.empty() || part == "." || part == ".." ||
              std::filesystem::is_symlink(path /= part, absent);
  }
  if (escapes) throw TransferRefused("'{}' is not a name within its folder.", printable(name));
  return path;
}

std::vector<std::string> plain_files_in(const Path& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> names;
  std::error_code gone;  // A trial may be changing the folder meanwhile.
  for (std::vector<Path> unvisited = {folder}; !unvisited.empty();) {
    const Path next = std::move(unvisited.back());
    unvisited.pop_back();
    for (fs::directory_iterator entry(next, gone), end; entry != end; entry.increment(gone)) {
      const fs::file_status status = entry->symlink_status(gone);
      if (fs::is_directory(status)) unvisited.push_back(entry->path());
      if (fs::is_regular_file(status)) names.push_back(entry->path().lexically_relative(folder));
    }
  }
  std::ranges::sort(names);
  return names;
}

void send_parcel(ParcelStream& stream, const v1::Parcel& parcel) {
  if (!stream.send(parcel)) throw BrokenStream();
}

void receive_parcel(ParcelStream& stream, v1::Parcel& parcel) {
  if (!stream.receive(parcel)) throw BrokenStream();
}

std::optional<FileRecord> send_file(ParcelStream& stream, const Path& folder,
                                    const std::string& name, std::uint64_t offset) {
  const Path path = path_within(folder, name);
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_unreadable_file(path);
  if (!S_ISREG(status.st_mode)) return std::nullopt;

  v1::Parcel parcel;
  v1::Piece& piece = *parcel.mutable_piece();
  piece.set_name(name);
  piece.set_executable((status.st_mode & S_IXUSR) != 0);
  std::string& data = *piece.mutable_data();
  const auto size = static_cast<std::uint64_t>(status.st_size);
  RunningChecksum checksum;
  std::uint64_t position = 0;
  do {  // An empty file is one empty piece.
    const bool has_arrived = position < offset;
    data.resize(std::min(kPieceBytes, (has_arrived ? std::min(offset, size) : size) - position));
    const ssize_t count = ::read(file.get(), data.data(), data.size());
    if (count < 0) throw_unreadable_file(path);
    data.resize(count);
    checksum.add(data);
    piece.set_offset(std::exchange(position, position + data.size()));
    if (!has_arrived) send_parcel(stream, parcel);
  } while (position < size && !data.empty());
  return FileRecord{name, position, checksum.value()};
}

void PieceWriter::write(const v1::Piece& piece) {
  if (piece.has_checksum()) {
    RunningChecksum checksum;
    checksum.add(piece.data());
    if (checksum.value() != piece.checksum()) {
      throw ChecksumMismatch("a piece of {} failed its checksum.", printable(piece.name()));
    }
  }
  if (!file_ || piece.name() != name_) open(piece);
  if (piece.offset() > size_) {
    throw ChecksumMismatch("a part of {} never arrived.", printable(piece.name()));
  }
  if (piece.offset() < size_) has_seen_all_ = false;
  checksum_.add(piece.data());
  ::lseek(file_.get(), static_cast<off_t>(piece.offset()), SEEK_SET);
  write_all(file_, piece.data(), path_);
  size_ = std::max(size_, piece.offset() + piece.data().size());
  if (size_ - written_back_ >= kWriteBackBytes) write_back();
}

void PieceWriter::open(const v1::Piece& piece) {
  close();
  path_ = path_within(folder_, name_ = piece.name());
  Disk().make_folder(path_.parent_path());
  file_ = open_file(path_, O_WRONLY | O_CREAT | O_NOFOLLOW, piece.executable() ? 0777 : 0666);
  written_back_ = size_ = ::lseek(file_.get(), 0, SEEK_END);
  records_.erase(name_);
  checksum_ = RunningChecksum();
  has_seen_all_ = size_ == 0;
}

// The disk then works while the rest arrives, and the final sync has little left to do.
void PieceWriter::write_back() {
  const auto start = static_cast<off_t>(std::exchange(written_back_, size_));
  // This drops only pages that have reached the disk. Without a checksum they will be read again.
  if (purpose_ == Purpose::kToKeep && has_seen_all_ && start > 0) {
    ::posix_fadvise(file_.get(), 0, start, POSIX_FADV_DONTNEED);
  }
  ::sync_file_range(file_.get(), start, 0, SYNC_FILE_RANGE_WRITE);
}

void PieceWriter::close() {
  if (!file_) return;
  file_.close_after_writing(path_);
  if (has_seen_all_) records_[name_] = {name_, size_, checksum_.value()};
}

}  // namespace rung
