#include "storage/checkpoints/checksum.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <memory>

namespace rung {
namespace {

constexpr std::uint64_t kChecksumBlock = 1 << 16;
constexpr std::uint64_t kSampledBlocks = 4096;

// Nothing, with errno set, if a read fails.
std::optional<FileRecord> digest(const Descriptor& file, const std::string& name,
                                 std::uint64_t most_blocks) {
  const auto size = static_cast<std::uint64_t>(::lseek(file.get(), 0, SEEK_END));
  const std::uint64_t blocks = (size + kChecksumBlock - 1) / kChecksumBlock;
  const std::uint64_t taken = std::min(blocks, most_blocks);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       &XXH3_freeState);
  XXH3_64bits_reset(state.get());
  const auto buffer = std::make_unique_for_overwrite<char[]>(kChecksumBlock);
  for (std::uint64_t i = 0; i < taken; ++i) {
    const std::uint64_t block = taken == blocks ? i : i * (blocks - 1) / (taken - 1);
    const ssize_t count = ::pread(file.get(), buffer.get(), kChecksumBlock, block * kChecksumBlock);
    if (count < 0) return std::nullopt;
    XXH3_64bits_update(state.get(), buffer.get(), count);
  }
  return FileRecord{name, size, XXH3_64bits_digest(state.get())};
}

FileRecord require_digest(const Path& folder, const std::string& name, std::uint64_t most_blocks) {
  const Descriptor file = open_file(folder / name, O_RDONLY);
  if (auto record = digest(file, name, most_blocks)) return *record;
  throw_file_error("read", folder / name, errno);
}

}  // namespace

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
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno != ENOENT && errno != ENOTDIR) throw_file_error("read", path, errno);
    if (!file) return FileFault{FileFault::Kind::kMissing, path};
    if (digest(file, expected.name, UINT64_MAX) != expected) {
      return FileFault{FileFault::Kind::kDamaged, path};
    }
  }
  return std::nullopt;
}

}  // namespace rung
