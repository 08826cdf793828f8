#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace rung::weights {

// Where a stream of bytes goes.
class Sink {
 public:
  virtual ~Sink() = default;

  // The bytes need last only for the call.
  virtual void write(std::string_view bytes) = 0;
  // The bytes last until the stream ends, so the sink may put off reading them.
  virtual void lend(std::string_view bytes) { write(bytes); }
};

class StringSink final : public Sink {
 public:
  void write(std::string_view more) override { bytes.append(more); }

  std::string bytes;
};

// Gathers writes into few system calls, copying only pieces that are small or do not last.
// Failures are thrown as by write_all. Call `flush` at the end: the destructor does not.
class FileSink final : public Sink {
 public:
  enum class Writeback {
    kLazy,
    kEager,  // The disk starts on each stretch at once, which shortens an fsync to come.
  };

  // The descriptor must outlive the sink. `path` is for messages.
  FileSink(const Descriptor& file, Path path, Writeback writeback = Writeback::kLazy);

  void write(std::string_view bytes) override;
  void lend(std::string_view bytes) override;
  void flush();

  // The number of bytes taken so far.
  std::uint64_t position() const { return flushed_ + pending_; }

  // Has `observer` told of each batch once it is written. If it throws, so does the write.
  using Observer =
      std::function<void(std::span<const std::string_view> pieces, std::uint64_t size)>;
  void observe(Observer observer) { observer_ = std::move(observer); }

  // The CRC-32 of what is written between these two calls.
  void begin_crc();
  std::uint32_t end_crc();

 private:
  void sum_pieces();

  const Descriptor* file_;
  Path path_;
  Writeback writeback_;
  Observer observer_;
  std::string copies_;  // Never outgrows its first capacity: pieces point into it.
  std::vector<std::string_view> pieces_;
  std::size_t summed_ = 0;  // How many of the pieces the CRC has seen or skipped.
  bool summing_ = false;
  std::uint32_t crc_ = 0;
  std::uint64_t pending_ = 0;
  std::uint64_t flushed_ = 0;
  std::uint64_t written_back_ = 0;
};

}  // namespace rung::weights
