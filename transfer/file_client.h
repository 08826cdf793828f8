#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "transfer/pieces.h"

namespace rung {

// A worker's end of its transfers. Each call blocks until its request is done: if the stream
// breaks, it opens another, and goes on from the byte that had arrived. For one thread at a time.
//
// Calls throw what the file server's own work threw: StorageError for the sweep's disk,
// UnreadableFile, TransferRefused or Error.
class FileClient {
 public:
  using Connector = std::function<std::unique_ptr<ParcelStream>()>;

  FileClient(Connector connect, std::uint64_t worker, std::uint64_t group);

  std::vector<FileRecord> list(const v1::Place& place);
  // Makes `folder` hold these files, fetching those that it does not hold already. Returns the
  // first that the place itself no longer has intact, by its name there.
  std::optional<FileFault> fetch(const v1::Place& place, const std::vector<FileRecord>& files,
                                 const Path& folder);
  // Sends those of the named files that exist, under a seal that lists them. Returns the files in
  // the answer.
  std::vector<FileRecord> deliver(const v1::Place& place, const Path& folder,
                                  const std::vector<std::string>& names, v1::Seal seal);
  // Sends pieces that are in memory, each with a checksum of its own.
  void deliver(const v1::Place& place, const std::vector<v1::Piece>& pieces);

  // Makes the call under way, and any later one, throw TransferRefused. Thread-safe.
  void cancel();
  // Whether any StorageError has come from the file server, and not from this host's disk.
  // Thread-safe.
  bool has_met_failing_disk() const { return has_met_failing_disk_; }

 private:
  // Runs `request` until a stream lasts to its end. It is told whether it has been tried before.
  std::vector<FileRecord> persist(
      const std::function<std::vector<FileRecord>(ParcelStream&, bool)>& request);
  ParcelStream& stream();
  void drop_stream();
  std::vector<FileRecord> ask_for_list(ParcelStream& stream, const v1::Place& place);
  void download(const v1::Place& place, const std::vector<FileRecord>& files, const Path& folder);
  // Any pieces before the answer go to `writer`.
  std::vector<FileRecord> await_answer(ParcelStream& stream, PieceWriter* writer = nullptr);

  const Connector connect_;
  v1::Parcel caller_;
  double heard_ = 0;
  std::atomic<bool> has_met_failing_disk_ = false;

  std::mutex mutex_;  // Held to replace or cancel the stream.
  std::condition_variable cancellation_;
  bool cancelled_ = false;
  std::unique_ptr<ParcelStream> stream_;
};

}  // namespace rung
