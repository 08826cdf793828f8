#include "transfer/file_server.h"

#include <algorithm>

#include "base/text.h"
#include "transfer/pieces.h"

namespace rung {
namespace {

namespace fs = std::filesystem;
using Kind = v1::Place::Kind;

CheckpointId checkpoint_at(const v1::Place& place) {
  return {{place.trial(), place.attempt()}, place.epoch()};
}

// Runs `request`, and puts what it throws into words for the caller.
v1::Answer answer_of(const std::function<std::vector<FileRecord>()>& request) {
  v1::Answer answer;
  const auto fail = [&](v1::Answer::Failure failure, const std::exception& error) {
    answer.set_failure(failure);
    answer.set_error(error.what());
  };
  try {
    *answer.mutable_files() = to_entries(request());
  } catch (const BrokenStream&) {
    throw;
  } catch (const TransferRefused& error) {
    fail(v1::Answer::REFUSED, error);
  } catch (const ChecksumMismatch& error) {
    fail(v1::Answer::MISMATCH, error);
  } catch (const UnreadableFile& error) {
    fail(v1::Answer::UNREADABLE, error);
  } catch (const StorageError& error) {
    fail(v1::Answer::STORAGE, error);
  } catch (const std::exception& error) {
    fail(v1::Answer::ERROR, error);
  }
  return answer;
}

// Removes the delivered files that are not as the seal says, and then throws.
void require_intact(const Path& folder, const v1::Seal& seal,
                    const std::function<bool(const FileRecord&)>& is_intact) {
  std::string bad;
  for (const FileRecord& file : to_records(seal.files())) {
    const Path path = path_within(folder, file.name);
    if (is_intact(file)) continue;
    Disk().remove(path);
    bad = printable(file.name);
  }
  if (!bad.empty()) throw ChecksumMismatch("{} did not arrive as it was sent.", bad);
}

void require_intact(const Path& folder, const v1::Seal& seal, const PieceWriter& writer) {
  require_intact(folder, seal, [&](const FileRecord& file) {
    const auto written = writer.records().find(file.name);
    return written != writer.records().end() ? written->second == file
                                             : !find_fault(folder, {file});
  });
}

// Clears away whatever is not a folder on the way to `name`, and whatever is no file at its end. An
// earlier attempt's script may have left links there.
Path make_way(const Path& folder, const std::string& name) {
  const Path target = folder / name;
  Path path = folder;
  for (const Path& part : Path(name)) {
    const fs::file_status status = fs::symlink_status(path /= part);
    if (path == target ? !fs::is_regular_file(status) : !fs::is_directory(status)) {
      Disk().remove(path);
    }
  }
  Disk().make_folder(target.parent_path());
  return target;
}

}  // namespace

// One stream, from its caller's name to its end.
class FileServer::Visit {
 public:
  Visit(FileServer& file_server, ParcelStream& stream, const v1::Caller& caller)
      : file_server_(file_server),
        folder_(file_server.store_.folder()),
        stream_(stream),
        holder_{caller.worker(), caller.group()},
        turn_(file_server.grants_.turn_of(holder_)),
        number_(turn_ ? ++turn_->latest_stream : 0) {}

  [[noreturn]] void run() {
    for (v1::Parcel request, reply;; send_parcel(stream_, reply)) {
      receive_parcel(stream_, request);
      use_ = file_server_.grants_.use_of(holder_);
      if (request.has_deliver()) {
        *reply.mutable_answer() = take_delivery(request.deliver());
      } else if (request.has_fetch()) {
        *reply.mutable_answer() = answer_of([&] { return hand_out(request.fetch()); });
      } else if (request.has_list()) {
        *reply.mutable_answer() = answer_of([&] { return list(request.list()); });
      } else {
        throw BrokenStream();
      }
    }
  }

 private:
  // A stream that its caller has given up may still have pieces to come, and they must not land
  // among those of the next.
  std::unique_lock<std::mutex> take_turn() const {
    if (!turn_ || turn_ != file_server_.grants_.turn_of(holder_)) {
      throw TransferRefused("the scheduler has no work for this caller.");
    }
    std::unique_lock lock(turn_->mutex);
    if (turn_->latest_stream != number_) throw BrokenStream();
    return lock;
  }

  bool is_granted(const v1::Place& place) const {
    if (place.kind() == v1::Place::CODE || place.kind() == v1::Place::SWEEP_FILES) return true;
    if (!use_) return false;
    const Grant& grant = use_->grant;
    const CheckpointId id = checkpoint_at(place);
    if (place.kind() == v1::Place::LOGS || place.kind() == v1::Place::WRITTEN)
      return id.attempt == grant.attempt;
    if (use_->is_over) return false;
    switch (place.kind()) {
      case v1::Place::CHECKPOINT:
        return id == grant.resume;
      case v1::Place::OUTPUT:
        return place.trial() == grant.attempt.trial || place.trial() == grant.parent;
      case v1::Place::STAGING:
        return id.attempt == grant.attempt && id.epoch > 0;
      case v1::Place::NEW_OUTPUT:
        return id.attempt == grant.attempt && grant.leads();
      default:
        return false;
    }
  }

  static bool is_for_delivery(const v1::Place& place) { return place.kind() >= v1::Place::STAGING; }

  void require_granted(const v1::Place& place, bool for_delivery) const {
    if (is_granted(place) && is_for_delivery(place) == for_delivery) return;
    throw TransferRefused("that is not, or no longer, this worker's part of the sweep folder.");
  }

  Path folder_of(const v1::Place& place) const {
    switch (place.kind()) {
      case v1::Place::CODE:
        return folder_.code() / file_server_.code_;
      case v1::Place::SWEEP_FILES:
        return folder_.root();
      case v1::Place::CHECKPOINT:
        return folder_.checkpoint(checkpoint_at(place));
      case v1::Place::OUTPUT:
        return folder_.output(place.trial());
      case v1::Place::STAGING:
        return folder_.staging(checkpoint_at(place));
      case v1::Place::NEW_OUTPUT:
        return folder_.scratch() / fmt::format("output-{}-{}", place.trial(), place.attempt());
      case v1::Place::WRITTEN:
        return folder_.scratch() / fmt::format("written-{}-{}", holder_.worker, holder_.group);
      default:
        return folder_.logs(place.trial());
    }
  }

  std::vector<std::string> names_in(const v1::Place& place) const {
    if (place.kind() != v1::Place::SWEEP_FILES) return plain_files_in(folder_of(place));
    std::vector<std::string> names;
    for (const std::string& name : plain_files_in(folder_.function())) {
      names.push_back(folder_.function().filename() / name);
    }
    for (const Path& path : {folder_.preprocessing(), folder_.init_weights()}) {
      if (fs::exists(path)) names.push_back(path.filename());
    }
    return names;
  }

  std::optional<std::vector<FileRecord>> published_from(const v1::Place& place) const {
    if (place.kind() != v1::Place::STAGING) return std::nullopt;
    return file_server_.grants_.published(holder_, checkpoint_at(place));
  }

  // Of a place to deliver to, only the sizes: they say where to carry on.
  std::vector<FileRecord> list(const v1::Place& place) const {
    const auto turn = take_turn();
    require_granted(place, is_for_delivery(place));
    if (auto files = published_from(place)) return *files;
    const Path folder = folder_of(place);
    std::vector<FileRecord> files;
    for (const std::string& name : names_in(place)) {
      try {
        files.push_back(is_for_delivery(place) ? FileRecord{name, fs::file_size(folder / name)}
                                               : record_file(folder, name));
      } catch (const std::exception& error) {
        if (fs::exists(folder / name)) throw UnreadableFile(error.what());
      }
    }
    return files;
  }

  std::vector<FileRecord> hand_out(const v1::Fetch& fetch) const {
    std::ignore = take_turn();  // Not kept: a stream that is cut off would hold up the next.
    require_granted(fetch.place(), false);
    std::vector<std::string> names = names_in(fetch.place());
    std::ranges::sort(names);
    for (const v1::File& file : fetch.files()) {
      if (!std::ranges::binary_search(names, file.name())) continue;
      send_file(stream_, folder_of(fetch.place()), file.name(), file.size());
    }
    return {};
  }

  // After a failure it reads on to the seal, since the caller listens only then.
  v1::Answer take_delivery(const v1::Place& place) {
    PieceWriter writer(folder_of(place), PieceWriter::Purpose::kToKeep);
    v1::Answer answer;
    bool is_repeat = false;
    const auto step = [&](const std::function<std::vector<FileRecord>()>& work) {
      if (answer.failure() != v1::Answer::NONE) return;
      answer = answer_of([&] {
        const auto turn = take_turn();
        require_granted(place, true);
        return work();
      });
    };
    step([&] {
      file_server_.store_.create_trial(place.trial(), use_->grant.config);
      is_repeat = published_from(place).has_value();
      return std::vector<FileRecord>();
    });
    v1::Parcel parcel;
    while (stream_.receive(parcel) && parcel.has_piece()) {
      step([&] {
        if (place.kind() == v1::Place::LOGS) require_own_log(parcel.piece().name());
        if (!is_repeat) writer.write(parcel.piece());
        return std::vector<FileRecord>();
      });
    }
    if (parcel.has_seal()) {
      step([&] {
        writer.close();
        return is_repeat ? published_from(place).value() : seal(place, parcel.seal(), writer);
      });
    }
    // The cleaner may have passed while a piece was being written.
    if (use_ && use_->is_over && place.kind() == v1::Place::STAGING &&
        checkpoint_at(place).attempt == use_->grant.attempt) {
      Disk().remove(folder_of(place));
    }
    if (!parcel.has_seal()) throw BrokenStream();
    return answer;
  }

  void require_own_log(const std::string& name) const {
    const Grant& grant = use_->grant;
    for (int rank = grant.first_rank; rank < grant.first_rank + grant.ranks; ++rank) {
      if (folder_.log(grant.attempt, rank).filename() == name) return;
    }
    throw TransferRefused("'{}' is not one of this worker's logs.", printable(name));
  }

  std::vector<FileRecord> seal(const v1::Place& place, const v1::Seal& seal,
                               const PieceWriter& writer) const {
    if (seal.sync_trial()) file_server_.store_.sync_trial(place.trial());
    if (place.kind() == v1::Place::STAGING && seal.publish()) return publish(place, seal, writer);
    if (place.kind() == v1::Place::LOGS) return {};
    require_intact(folder_of(place), seal, writer);
    if (place.kind() == v1::Place::NEW_OUTPUT) move_in(place, seal, folder_.output(place.trial()));
    if (place.kind() == v1::Place::WRITTEN)
      move_in(place, seal, file_server_.written_files() / fmt::format("{:016x}", holder_.worker));
    return {};
  }

  // What is checked is what was written to the disk, and so what the catalog will record.
  std::vector<FileRecord> publish(const v1::Place& place, const v1::Seal& seal,
                                  const PieceWriter& writer) const {
    if (!use_->grant.leads()) throw TransferRefused("only a trial's first worker may publish.");
    const CheckpointId id = checkpoint_at(place);
    const Path staging = file_server_.store_.stage(id);
    if (seal.files().empty() && file_server_.store_.discard_if_empty(id)) return {};
    const auto check = [&](const std::vector<FileRecord>& found) {
      require_intact(staging, seal, [&](const FileRecord& file) {
        const auto same = std::ranges::lower_bound(found, file.name, {}, &FileRecord::name);
        return same != found.end() && *same == file;
      });
    };
    std::vector<FileRecord> files = file_server_.store_.publish(id, check, writer.records());
    file_server_.grants_.on_published(holder_, id, files);
    return files;
  }

  void move_in(const v1::Place& place, const v1::Seal& seal, const Path& output) const {
    const Path draft = folder_of(place);
    for (const std::string& name : seal.removed()) {
      Path path = path_within(output, name);
      std::error_code holds_more;
      while (path != output && fs::remove(path, holds_more)) path = path.parent_path();
    }
    for (const v1::File& file : seal.files()) {
      const Path source = path_within(draft, file.name());
      Disk().rename(source, make_way(output, file.name()));
    }
    Disk().remove(draft);
  }

  FileServer& file_server_;
  const SweepFolder& folder_;
  ParcelStream& stream_;
  const Grants::Holder holder_;
  const std::shared_ptr<Grants::Turn> turn_;
  const int number_;
  std::shared_ptr<const Grants::Use> use_;  // As it was when the request began.
};

void FileServer::serve(ParcelStream& stream) {
  v1::Parcel first;
  if (!stream.receive(first)) return;
  try {
    Visit(*this, stream, first.caller()).run();
  } catch (const std::exception&) {
    stream.cancel();  // The caller tries again on another, if it is still there.
  }
}

}  // namespace rung
