#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rung {

using Path = std::filesystem::path;

// Throws "cannot ACTION PATH: reason" for an errno: a StorageError if the disk is full, read-only
// or failing, and otherwise an Error.
[[noreturn]] void throw_file_error(std::string_view action, const Path& path, int error_number);

// Throws the InputError for an errno of a file that the user named.
[[noreturn]] void throw_unreadable(const Path& path, int error_number);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();
  // Throws, naming `path`, if closing fails. NFS reports a full disk or quota only then.
  void close_after_writing(const Path& path);

 private:
  int fd_ = -1;
};

// open(2), close-on-exec, or throws.
Descriptor open_file(const Path& path, int flags, int mode = 0666);

// Both are close-on-exec, or throw. A pipe's first end is the one to read.
std::array<Descriptor, 2> make_pipe();
std::array<Descriptor, 2> make_socket_pair();

// Writes every byte, or throws naming `path`.
void write_all(const Descriptor& file, std::string_view bytes, const Path& path);

// Creates or replaces a file. Not durable until it is synced.
void write_file(const Path& path, std::string_view bytes);

// A file the user named, which may be a pipe. Throws InputError if it is missing, a folder,
// unreadable or longer than `limit`.
std::string read_file(const Path& path,
                      std::uint64_t limit = std::numeric_limits<std::uint64_t>::max());

// What a pattern with wildcards matches, sorted, from a folder whose own name is taken as it is.
std::vector<Path> paths_matching(const Path& folder, std::string_view pattern);

// Makes a file's contents, or a folder's entries, durable.
void sync_path(const Path& path);

// A whole file mapped read-only. Throws InputError as read_file does.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A file that appears whole, on commit, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(Path path, int mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const Descriptor& descriptor() const { return file_; }
  void write(std::string_view bytes) { write_all(file_, bytes, path_); }
  // Durable on return. Replaces whatever had the name.
  void commit();

 private:
  Path path_;
  Path draft_;
  Descriptor file_;
};

void write_file_atomically(const Path& path, std::string_view bytes, int mode = 0666);

// A fresh folder, named as mkdtemp would, that is removed with all it holds when the last copy of
// the pointer goes.
std::shared_ptr<const Path> temporary_folder(
    const Path& pattern = std::filesystem::temp_directory_path() / "rung-XXXXXX");

}  // namespace rung
