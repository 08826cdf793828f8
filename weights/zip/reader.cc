#include "weights/zip/reader.h"

#include <libdeflate.h>

#include <algorithm>
#include <memory>

#include "weights/bounds.h"
#include "weights/zip/layout.h"

namespace rung::weights {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kLocatorBytes = 20;

// Positioned after the signature of the record that should be at `offset`.
ByteReader record_at(std::string_view file, uint64_t offset, std::string_view signature) {
  ByteReader in(file, "the zip");
  if (in.skip(offset).take(signature.size()) != signature) {
    throw InputError("the zip has no record at byte {}, where one belongs; the file is damaged.",
                     offset);
  }
  return in;
}

struct Directory {
  uint64_t count;
  uint64_t offset;
};

Directory locate_directory(std::string_view file) {
  // Only a comment, of at most 64 KiB, may follow the end record.
  const std::size_t tail = file.size() - std::min(file.size(), kEndBytes + 0xFFFF);
  const std::size_t in_tail = file.substr(tail).rfind(zip::kEnd);
  if (in_tail == file.npos) {
    throw InputError(
        "the file is truncated: its zip directory is missing. Saving or copying it was cut short; "
        "fetch it again.");
  }
  const std::size_t end = tail + in_tail;
  ByteReader in = record_at(file, end, zip::kEnd);
  const Directory directory{in.skip(6).read<uint16_t>(), in.skip(4).read<uint32_t>()};
  in.skip(2);
  if (end < kLocatorBytes || !file.substr(end - kLocatorBytes).starts_with(zip::kEnd64Locator)) {
    return directory;
  }
  const auto end64 =
      record_at(file, end - kLocatorBytes, zip::kEnd64Locator).skip(4).read<uint64_t>();
  in = record_at(file, end64, zip::kEnd64);
  return {in.skip(28).read<uint64_t>(), in.skip(8).read<uint64_t>()};
}

void read_zip64_fields(std::string_view extra, ZipEntry& entry) {
  for (ByteReader fields(extra, "the zip"); fields.rest().size() >= 4;) {
    const auto id = fields.read<uint16_t>();
    ByteReader field(fields.take(fields.read<uint16_t>()), "the zip");
    if (id != zip::kZip64Field) continue;
    for (uint64_t* value : {&entry.size, &entry.stored_size, &entry.header_offset}) {
      if (*value == zip::kSeeZip64) *value = field.read<uint64_t>();
    }
  }
}

ZipEntry read_directory_entry(ByteReader& in) {
  ZipEntry entry{};
  const bool encrypted = (in.skip(4).read<uint16_t>() & 1) != 0;
  if (encrypted) throw InputError("the zip is encrypted; unpack it first.");
  entry.method = in.read<uint16_t>();
  entry.crc = in.skip(4).read<uint32_t>();
  entry.stored_size = in.read<uint32_t>();
  entry.size = in.read<uint32_t>();
  const auto name_size = in.read<uint16_t>();
  const auto extra_size = in.read<uint16_t>();
  const auto comment_size = in.read<uint16_t>();
  entry.header_offset = in.skip(8).read<uint32_t>();
  entry.name = in.take(name_size);
  read_zip64_fields(in.take(extra_size), entry);
  in.skip(comment_size);
  return entry;
}

std::string inflated(std::string_view stored, const ZipEntry& entry) {
  constexpr uint64_t kBestRatio = 1032;  // No deflate stream does better.
  std::string bytes(std::min(entry.size, stored.size() * kBestRatio), '\0');
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t size = 0;
  const libdeflate_result result = libdeflate_deflate_decompress(
      inflater.get(), stored.data(), stored.size(), bytes.data(), bytes.size(), &size);
  if (result != LIBDEFLATE_SUCCESS || size != entry.size) {
    throw InputError("the zip entry {} does not inflate; the file is damaged.", entry.name);
  }
  return bytes;
}

}  // namespace

ZipReader::ZipReader(Bytes file) : file_(std::move(file)) {
  auto [count, offset] = locate_directory(file_.view);
  if (count > kMaxValues) {
    throw InputError("the zip has {} entries; the limit is {}.", count, kMaxValues);
  }
  uint64_t unclaimed = file_.view.size();
  while (entries_.size() < count) {
    ByteReader in = record_at(file_.view, offset, zip::kDirectoryEntry);
    entries_.push_back(read_directory_entry(in));
    offset = file_.view.size() - in.rest().size();
    // Entries that overlap would let a small file ask for any amount of work.
    if (__builtin_sub_overflow(unclaimed, entries_.back().stored_size, &unclaimed)) {
      throw InputError("the zip's entries add up to more than the file; it is damaged.");
    }
  }
  std::ranges::sort(entries_, {}, &ZipEntry::name);
  const auto twice = std::ranges::adjacent_find(entries_, {}, &ZipEntry::name);
  if (twice != entries_.end()) {
    throw InputError("the zip has two entries named {}; the file is damaged.", twice->name);
  }
}

const ZipEntry* ZipReader::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, {}, &ZipEntry::name);
  return found != entries_.end() && found->name == name ? &*found : nullptr;
}

Bytes ZipReader::read(const ZipEntry& entry) const {
  ByteReader in = record_at(file_.view, entry.header_offset, zip::kLocalHeader);
  const auto name_size = in.skip(22).read<uint16_t>();
  const auto extra_size = in.read<uint16_t>();
  const std::string_view stored = in.skip(name_size + extra_size).take(entry.stored_size);
  if (entry.method == zip::kStored) return file_.part(stored);
  if (entry.method == zip::kDeflated) return Bytes::owning(inflated(stored, entry));
  throw InputError("the zip entry {} is compressed by method {}; only deflate is read.", entry.name,
                   entry.method);
}

}  // namespace rung::weights
