#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "weights/bytes.h"

namespace rung::weights {

struct ZipEntry {
  std::string_view name;
  std::uint16_t method;
  std::uint32_t crc;
  std::uint64_t stored_size;
  std::uint64_t size;
  std::uint64_t header_offset;

  bool is_compressed() const { return method != 0; }
};

// A zip in memory, zip64 included. Everything throws InputError for a truncated or damaged one.
class ZipReader {
 public:
  // Reads the directory alone.
  explicit ZipReader(Bytes file);

  // Sorted by name.
  const std::vector<ZipEntry>& entries() const { return entries_; }
  // Null if there is none.
  const ZipEntry* find(std::string_view name) const;

  // A stored entry is a part of the file, not yet touched; a deflated one is inflated into
  // `entry.size` bytes of memory. The CRC is left for the caller to check.
  Bytes read(const ZipEntry& entry) const;

 private:
  Bytes file_;
  std::vector<ZipEntry> entries_;
};

}  // namespace rung::weights
