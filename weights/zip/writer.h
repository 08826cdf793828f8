#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "weights/sink.h"

namespace rung::weights {

// Writes a zip in one pass, as PyTorch lays one out: entries stored, each on a multiple of 64
// bytes, with zip64 fields where they are needed. The same entries always give the same bytes.
class ZipWriter {
 public:
  // The sink must be at the start of its file, and outlive the writer.
  explicit ZipWriter(FileSink& out) : out_(&out) {}

  // `produce` must write exactly `size` bytes.
  void add(std::string_view name, std::uint64_t size, const std::function<void(Sink&)>& produce);
  void add(std::string_view name, std::string_view bytes);
  // Writes the directory and flushes the sink.
  void finish();

 private:
  void write_local_header(std::string_view name, std::uint64_t size);
  void list(std::string_view name, std::uint64_t size, std::uint32_t crc, std::uint64_t offset);

  FileSink* out_;
  std::string directory_;
  std::uint64_t count_ = 0;
};

}  // namespace rung::weights
