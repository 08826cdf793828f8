#include "transfer/file_client.h"

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "base/text.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr int kMostMismatches = 3;
constexpr std::chrono::milliseconds kPauseAfterABreak(200);
// A worker that has lost its scheduler cancels long before. This is for a network that lets
// heartbeats through, but no transfer.
constexpr double kLongestSilence = 600;

void begin_delivery(ParcelStream& stream, const v1::Place& place) {
  v1::Parcel parcel;
  *parcel.mutable_deliver() = place;
  send_parcel(stream, parcel);
}

std::vector<FileRecord> faulty_among(const std::vector<FileRecord>& files, const Path& folder) {
  std::vector<FileRecord> faulty;
  for (const FileRecord& file : files) {
    if (find_fault(folder, {file})) faulty.push_back(file);
  }
  return faulty;
}

}  // namespace

FileClient::FileClient(Connector connect, std::uint64_t worker, std::uint64_t group)
    : connect_(std::move(connect)) {
  caller_.mutable_caller()->set_worker(worker);
  caller_.mutable_caller()->set_group(group);
}

std::vector<FileRecord> FileClient::list(const v1::Place& place) {
  return persist([&](ParcelStream& stream, bool) { return ask_for_list(stream, place); });
}

std::vector<FileRecord> FileClient::ask_for_list(ParcelStream& stream, const v1::Place& place) {
  v1::Parcel parcel;
  *parcel.mutable_list() = place;
  send_parcel(stream, parcel);
  return await_answer(stream);
}

std::optional<FileFault> FileClient::fetch(const v1::Place& place,
                                           const std::vector<FileRecord>& files,
                                           const Path& folder) {
  std::vector<FileRecord> wanted = faulty_among(files, folder);
  for (int tries = 0; !wanted.empty(); ++tries) {
    if (tries == kMostMismatches) {
      throw UnreadableFile("{} never arrives from the scheduler as it is there.", wanted[0].name);
    }
    for (const FileRecord& file : wanted) Disk().remove(path_within(folder, file.name));
    download(place, wanted, folder);
    wanted = faulty_among(wanted, folder);
    // Only the file server's own reading can tell a damaged file from a faulty transfer or disk
    // here.
    const std::vector<FileRecord> there = wanted.empty() ? wanted : list(place);
    for (const FileRecord& file : wanted) {
      const auto found = std::ranges::find(there, file.name, &FileRecord::name);
      if (found == there.end()) return FileFault{FileFault::Kind::kMissing, file.name};
      if (*found != file) return FileFault{FileFault::Kind::kDamaged, file.name};
    }
  }
  return std::nullopt;
}

void FileClient::download(const v1::Place& place, const std::vector<FileRecord>& files,
                          const Path& folder) {
  persist([&](ParcelStream& stream, bool) {
    v1::Parcel parcel;
    v1::Fetch& fetch = *parcel.mutable_fetch();
    *fetch.mutable_place() = place;
    for (const FileRecord& file : files) {
      std::error_code absent;
      const std::uint64_t arrived = std::filesystem::file_size(folder / file.name, absent);
      if (!absent && arrived >= file.size) continue;
      v1::File& entry = *fetch.add_files();
      entry.set_name(file.name);
      entry.set_size(absent ? 0 : arrived);
    }
    send_parcel(stream, parcel);
    PieceWriter writer(folder, PieceWriter::Purpose::kToRead);
    return await_answer(stream, &writer);
  });
}

std::vector<FileRecord> FileClient::deliver(const v1::Place& place, const Path& folder,
                                            const std::vector<std::string>& names, v1::Seal seal) {
  return persist([&](ParcelStream& stream, bool again) {
    std::map<std::string, std::uint64_t> arrived;
    if (again) {
      for (const FileRecord& file : ask_for_list(stream, place)) arrived[file.name] = file.size;
    }
    begin_delivery(stream, place);
    std::vector<FileRecord> sent;
    for (const std::string& name : names) {
      if (auto file = send_file(stream, folder, name, arrived[name])) sent.push_back(*file);
    }
    *seal.mutable_files() = to_entries(sent);
    v1::Parcel parcel;
    *parcel.mutable_seal() = seal;
    send_parcel(stream, parcel);
    return await_answer(stream);
  });
}

void FileClient::deliver(const v1::Place& place, const std::vector<v1::Piece>& pieces) {
  persist([&](ParcelStream& stream, bool) {
    begin_delivery(stream, place);
    v1::Parcel parcel;
    for (const v1::Piece& piece : pieces) {
      RunningChecksum checksum;
      checksum.add(piece.data());
      (*parcel.mutable_piece() = piece).set_checksum(checksum.value());
      send_parcel(stream, parcel);
    }
    parcel.mutable_seal();
    send_parcel(stream, parcel);
    return await_answer(stream);
  });
}

std::vector<FileRecord> FileClient::await_answer(ParcelStream& stream, PieceWriter* writer) {
  v1::Parcel parcel;
  do {
    receive_parcel(stream, parcel);
    heard_ = monotonic_seconds();
    if (writer != nullptr && parcel.has_piece()) writer->write(parcel.piece());
  } while (!parcel.has_answer());
  if (writer != nullptr) writer->close();
  const std::string& error = parcel.answer().error();
  switch (parcel.answer().failure()) {
    case v1::Answer::NONE:
      return to_records(parcel.answer().files());
    case v1::Answer::REFUSED:
      throw TransferRefused(error);
    case v1::Answer::MISMATCH:
      throw ChecksumMismatch(error);
    case v1::Answer::UNREADABLE:
      throw UnreadableFile(error);
    case v1::Answer::STORAGE:
      has_met_failing_disk_ = true;
      throw StorageError(error);
    default:
      throw Error(error);
  }
}

std::vector<FileRecord> FileClient::persist(
    const std::function<std::vector<FileRecord>(ParcelStream&, bool)>& request) {
  heard_ = monotonic_seconds();
  int mismatches = 0;
  for (bool again = false;; again = true) {
    try {
      return request(stream(), again);
    } catch (const ChecksumMismatch& error) {
      drop_stream();
      if (++mismatches == kMostMismatches) throw UnreadableFile(error.what());
    } catch (const BrokenStream&) {
      drop_stream();
      if (again && monotonic_seconds() - heard_ > kLongestSilence) {
        throw UnreadableFile("no transfer has reached the scheduler for {}.",
                             format_duration(kLongestSilence));
      }
      std::unique_lock lock(mutex_);
      cancellation_.wait_for(lock, kPauseAfterABreak, [this] { return cancelled_; });
    } catch (...) {
      drop_stream();  // It may be in the middle of a request.
      throw;
    }
  }
}

ParcelStream& FileClient::stream() {
  std::unique_lock lock(mutex_);
  if (cancelled_) throw TransferRefused("the transfer was called off.");
  if (stream_) return *stream_;
  stream_ = connect_();
  lock.unlock();
  send_parcel(*stream_, caller_);
  return *stream_;
}

void FileClient::drop_stream() {
  const std::lock_guard lock(mutex_);
  stream_.reset();
}

void FileClient::cancel() {
  const std::lock_guard lock(mutex_);
  if (stream_ && !cancelled_) stream_->cancel();
  cancelled_ = true;
  cancellation_.notify_all();
}

}  // namespace rung
