#include "storage/checkpoints/checksum.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstring>
#include <memory>
#include <thread>

namespace rung {
namespace {

constexpr std::uint64_t kChecksumBlock = 1 << 16;
constexpr std::uint64_t kSampledBlocks = 4096;

// Nothing, with errno set, if the file cannot be opened or read.
std::optional<FileRecord> try_digest(const Path& folder, const std::string& name,
                                     std::uint64_t most_blocks) {
  const Descriptor file(::open((folder / name).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return std::nullopt;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const std::uint64_t blocks =
      std::max<std::uint64_t>(1, (size + kChecksumBlock - 1) / kChecksumBlock);
  const std::uint64_t taken = std::min(blocks, most_blocks);
  RunningChecksum checksum;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kChecksumBlock);
  for (std::uint64_t i = 0; i < taken; ++i) {
    const std::uint64_t block = taken == blocks ? i : i * (blocks - 1) / (taken - 1);
    const ssize_t count = ::pread(file.get(), buffer.get(), kChecksumBlock, block * kChecksumBlock);
    if (count < 0) return std::nullopt;
    checksum.add({buffer.get(), static_cast<std::size_t>(count)});
  }
  return FileRecord{name, size, checksum.value()};
}

// As try_digest, but waits out the errors that a network file system gives in passing.
std::optional<FileRecord> digest(const Path& folder, const std::string& name,
                                 std::uint64_t most_blocks) {
  using namespace std::chrono_literals;
  for (auto pause = 10ms;; pause *= 5) {
    auto record = try_digest(folder, name, most_blocks);
    if (record || (errno != EIO && errno != ESTALE) || pause > 1s) return record;
    std::this_thread::sleep_for(pause);
  }
}

FileRecord require_digest(const Path& folder, const std::string& name, std::uint64_t most_blocks) {
  if (auto record = digest(folder, name, most_blocks)) return *record;
  throw_file_error("read", folder / name, errno);
}

}  // namespace

RunningChecksum::RunningChecksum()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

std::uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(state_.get()); }

FileRecord record_file(const Path& folder, const std::string& name) {
  return require_digest(folder, name, UINT64_MAX);
}

FileRecord sample_file(const Path& folder, const std::string& name) {
  return require_digest(folder, name, kSampledBlocks);
}

std::string FileFault::describe() const {
  return path.string() + (kind == Kind::kMissing ? " is missing" : " fails its checksum");
}

std::optional<FileFault> find_fault(const Path& folder, const std::vector<FileRecord>& files) {
  for (const FileRecord& expected : files) {
    const Path path = folder / expected.name;
    const auto found = digest(folder, expected.name, UINT64_MAX);
    if (found == expected) continue;
    if (found || errno == EISDIR) return FileFault{FileFault::Kind::kDamaged, path};
    if (errno == ENOENT || errno == ENOTDIR) return FileFault{FileFault::Kind::kMissing, path};
    throw UnreadableFile(
        "cannot read {}: {}. It may well be intact, so it was kept; if this lasts, delete it and "
        "run `rung verify --repair`.",
        path.string(), std::strerror(errno));
  }
  return std::nullopt;
}

}  // namespace rung
