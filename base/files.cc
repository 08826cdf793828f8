#include "base/files.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

Descriptor open_input(const Path& path, int flags = 0) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (!file) throw_unreadable(path, errno);
  return file;
}

Path draft_beside(const Path& path) {
  static std::atomic<unsigned> drafts = 0;
  return path.parent_path() / fmt::format(".draft-{}-{}", ::getpid(), drafts++);
}

}  // namespace

void throw_file_error(std::string_view action, const Path& path, int error_number) {
  const std::string message =
      fmt::format("cannot {} {}: {}", action, path.string(), std::strerror(error_number));
  for (const int disk_fault : {ENOSPC, EDQUOT, EROFS, EIO, EFBIG}) {
    if (error_number == disk_fault) throw StorageError(message);
  }
  throw Error(message);
}

void throw_unreadable(const Path& path, int error_number) {
  if (error_number == ENOENT) throw InputError("{} does not exist; check the path.", path.string());
  if (error_number == EISDIR) throw InputError("{} is a folder; name a file.", path.string());
  throw InputError("cannot read {}: {}", path.string(), std::strerror(error_number));
}

void Descriptor::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

void Descriptor::close_after_writing(const Path& path) {
  if (::close(std::exchange(fd_, -1)) != 0 && errno != EINTR)
    throw_file_error("write", path, errno);
}

Descriptor open_file(const Path& path, int flags, int mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_file_error((flags & O_CREAT) != 0 ? "write" : "open", path, errno);
  return file;
}

std::array<Descriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_file_error("create", "a pipe", errno);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::array<Descriptor, 2> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_file_error("create", "a socket", errno);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void write_all(const Descriptor& file, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_file_error("write", path, errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void write_file(const Path& path, std::string_view bytes) {
  Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(file, bytes, path);
  file.close_after_writing(path);
}

std::string read_file(const Path& path, std::uint64_t limit) {
  const Descriptor file = open_input(path);
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) throw_unreadable(path, errno);
    if (count > 0) bytes.append(block.data(), count);
    if (bytes.size() > limit) {
      throw InputError("{} is larger than the limit of {}; is it the right file?", path.string(),
                       format_bytes(limit));
    }
  }
  return bytes;
}

std::vector<Path> paths_matching(const Path& folder, std::string_view pattern) {
  std::string literal;
  for (const char c : (folder / "").string()) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') literal += '\\';
    literal += c;
  }
  glob_t matches{};
  ::glob(literal.append(pattern).c_str(), 0, nullptr, &matches);
  std::vector<Path> found(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return found;
}

void sync_path(const Path& path) {
  const Descriptor file = open_file(path.empty() ? "." : path, O_RDONLY);
  // EINVAL: some network file systems cannot sync a folder, and need not.
  if (::fsync(file.get()) != 0 && errno != EINVAL) throw_file_error("sync", path, errno);
}

MappedFile::MappedFile(const Path& path) {
  const Descriptor file = open_input(path, O_NONBLOCK);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_unreadable(path, errno);
  if (S_ISDIR(status.st_mode)) throw_unreadable(path, EISDIR);
  if (!S_ISREG(status.st_mode)) throw InputError("{} is not a regular file.", path.string());
  if (status.st_size == 0) return;
  void* data = ::mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) throw_file_error("map", path, errno);
  bytes_ = {static_cast<const char*>(data), static_cast<std::size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

AtomicFile::AtomicFile(Path path, int mode)
    : path_(std::move(path)),
      draft_(draft_beside(path_)),
      file_(::open(draft_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode)) {
  if (!file_) throw_file_error("write", path_, errno);
}

AtomicFile::~AtomicFile() {
  if (file_) ::unlink(draft_.c_str());
}

void AtomicFile::commit() {
  if (::fsync(file_.get()) != 0 || ::rename(draft_.c_str(), path_.c_str()) != 0) {
    throw_file_error("write", path_, errno);
  }
  file_.close();
  sync_path(path_.parent_path());
}

void write_file_atomically(const Path& path, std::string_view bytes, int mode) {
  AtomicFile file(path, mode);
  file.write(bytes);
  file.commit();
}

std::shared_ptr<const Path> temporary_folder(const Path& pattern) {
  std::string path = pattern;
  if (::mkdtemp(path.data()) == nullptr) throw_file_error("create", pattern.parent_path(), errno);
  return {new Path(path), [](const Path* folder) {
            std::error_code ignored;
            std::filesystem::remove_all(*folder, ignored);
            delete folder;
          }};
}

}  // namespace rung
