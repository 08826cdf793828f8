#pragma once

#include <map>
#include <optional>

#include "proto/parcel_stream.h"
#include "storage/checkpoints/checksum.h"
#include "storage/checkpoints/layout.h"

// What both ends of a transfer do: cut files into pieces, and put them together again.

namespace rung {

// The stream has ended. Another may carry on.
class BrokenStream : public Error {
 public:
  BrokenStream() : Error("the connection broke") {}
};

// The caller has no right to that place, or no longer has.
class TransferRefused : public Error {
 public:
  using Error::Error;
};

// What arrived is not what was sent.
class ChecksumMismatch : public Error {
 public:
  using Error::Error;
};

using Entries = google::protobuf::RepeatedPtrField<v1::File>;

Entries to_entries(const std::vector<FileRecord>& files);
std::vector<FileRecord> to_records(const Entries& entries);
v1::Place place_of(v1::Place::Kind kind, CheckpointId id = {});

// `folder / name`. Throws TransferRefused if that could lead out of the folder, by its words or
// through a link.
Path path_within(const Path& folder, const std::string& name);

// The names of the plain files in and below a folder, sorted; none if it does not exist. Links are
// neither listed nor followed.
std::vector<std::string> plain_files_in(const Path& folder);

// Both throw BrokenStream.
void send_parcel(ParcelStream& stream, const v1::Parcel& parcel);
void receive_parcel(ParcelStream& stream, v1::Parcel& parcel);

// Sends what a file holds from `offset` on, one piece in memory at a time. Returns the record of
// all of it, as it was read, or nothing if there is no such file.
std::optional<FileRecord> send_file(ParcelStream& stream, const Path& folder,
                                    const std::string& name, std::uint64_t offset);

// Writes pieces into the files of one folder. A piece may come twice, but may leave no gap.
class PieceWriter {
 public:
  // A file that nobody is about to read should not fill the page cache: besides pushing out the
  // trials' data, finding fresh pages for it costs more than receiving it does.
  enum class Purpose { kToRead, kToKeep };

  PieceWriter(Path folder, Purpose purpose) : folder_(std::move(folder)), purpose_(purpose) {}

  void write(const v1::Piece& piece);
  // Throws if the last file could not be written after all.
  void close();
  // By name, the closed files of which it wrote every byte, once and in order.
  const std::map<std::string, FileRecord>& records() const { return records_; }

 private:
  void open(const v1::Piece& piece);
  void write_back();

  Path folder_;
  Purpose purpose_;
  std::map<std::string, FileRecord> records_;
  std::string name_;
  Path path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t written_back_ = 0;
  RunningChecksum checksum_;
  bool has_seen_all_ = false;  // Whether that is the checksum of the whole file.
};

}  // namespace rung
