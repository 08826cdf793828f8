#include "worker/transport/streaming_transport.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "transfer/pieces.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLogBytesAtOnce = 1 << 20;
// So that a rank that never stops printing cannot keep its own checkpoints waiting.
constexpr int kLogRoundsAtOnce = 16;

v1::Seal seal_to_publish() {
  v1::Seal seal;
  seal.set_publish(true);
  return seal;
}

}  // namespace

StreamingTransport::StreamingTransport(CheckpointStore store,
                                       std::unique_ptr<FileClient> file_server,
                                       CheckpointCache& cache, WrittenFiles& beside_code,
                                       Options options)
    : CheckpointTransport(std::move(store)),
      file_server_(std::move(file_server)),
      cache_(cache),
      beside_code_(beside_code),
      above_scripts_(std::in_place,
                     ChangedFiles(folder().scratch() / kMirrorsFolder, kAttemptFolderPrefix),
                     beside_code.refuge()),
      options_(options) {}

StreamingTransport::~StreamingTransport() {
  above_scripts_.reset();
  std::error_code ignored;  // The worker's whole scratch folder goes in the end.
  fs::remove_all(folder().root(), ignored);
}

void StreamingTransport::fetch(const v1::Start& start) {
  attempt_ = {start.trial(), start.attempt()};
  const CheckpointId resume = latest_ = checkpoint_to_resume(start);
  output_.reset();
  logs_.clear();
  published_early_.clear();
  if (options_.leads) {
    cache_.take(start.trial(), folder());
    remove_checkpoints_if([&](CheckpointId id) { return id != resume; });
    if (start.attempt() > 1) fetch_output();
    output_.emplace(folder().output(attempt_.trial));
    if (start.resumes_parent()) cache_.lend(resume, folder());
    if (start.resumes_parent() && !options_.is_script) fetch_results_of(start.parent());
  } else {
    Disk().remove(folder().trials());  // A follower is never told that an attempt has ended.
    Disk().make_folder(folder().logs(start.trial()));
  }
  if (start.epoch() == 0) return;
  const Path here = folder().checkpoint(resume);
  auto fault = file_server_->fetch(place_of(v1::Place::CHECKPOINT, resume),
                                   to_records(start.resume_files()), here);
  if (!fault) return;
  fault->path = here.lexically_relative(folder().root()) / fault->path;
  throw DamagedCheckpoint(fault->describe());
}

void StreamingTransport::fetch_output() {
  const v1::Place place = place_of(v1::Place::OUTPUT, {attempt_});
  const Path output = folder().output(attempt_.trial);
  const std::vector<FileRecord> files = file_server_->list(place);
  for (const std::string& name : plain_files_in(output)) {
    if (!std::ranges::binary_search(files, name, {}, &FileRecord::name))
      Disk().remove(output / name);
  }
  if (const auto fault = file_server_->fetch(place, files, output)) {
    throw UnreadableFile("output/{} changed while it was being fetched.", fault->path.string());
  }
}

// rung.tune goes on from the results at the top of a parent's output. They may be growing still.
void StreamingTransport::fetch_results_of(TrialId parent) {
  const v1::Place place = place_of(v1::Place::OUTPUT, {{parent}});
  std::vector<FileRecord> files = file_server_->list(place);
  std::erase_if(files, [](const FileRecord& file) { return Path(file.name).has_parent_path(); });
  file_server_->fetch(place, files, folder().output(parent));
}

bool StreamingTransport::discard_if_empty(CheckpointId id) {
  if (!store().discard_if_empty(id)) return false;
  if (!options_.spans_hosts) return true;
  auto files = file_server_->deliver(place_of(v1::Place::STAGING, id), {}, {}, seal_to_publish());
  if (files.empty()) return true;
  published_early_[id] = std::move(files);
  return false;
}

std::vector<FileRecord> StreamingTransport::publish(CheckpointId id) {
  if (auto early = published_early_.extract(id)) return std::move(early.mapped());
  std::vector<FileRecord> files =
      file_server_->deliver(place_of(v1::Place::STAGING, id), folder().staging(id),
                            store().staged_names(id), seal_to_publish());
  Disk().rename(folder().staging(id), folder().checkpoint(id));
  latest_ = id;
  return files;
}

void StreamingTransport::sync_trial(TrialId /*trial*/) {
  v1::Seal seal;
  seal.set_sync_trial(true);
  file_server_->deliver(place_of(v1::Place::LOGS, {attempt_}), {}, {}, seal);
}

void StreamingTransport::contribute(CheckpointId id) {
  if (const std::vector<std::string> names = store().staged_names(id); !names.empty()) {
    file_server_->deliver(place_of(v1::Place::STAGING, id), folder().staging(id), names, {});
  }
  Disk().remove(folder().staging(id));
  beside_code_.deliver_if_due(*file_server_, attempt_);
}

void StreamingTransport::remove_checkpoints_if(const std::function<bool(CheckpointId)>& unwanted) {
  for (const Path& entry : list_folder(folder().checkpoints(attempt_.trial))) {
    const auto id = folder().identify(attempt_.trial, entry);
    if (id && unwanted(*id)) Disk().remove(entry);
  }
}

void StreamingTransport::on_published(CheckpointId last) {
  // Only the latest is of any use here. Of the others, some were never worth sending.
  remove_checkpoints_if([&](CheckpointId id) { return id <= last && id != latest_; });
  if (!options_.is_script) deliver_output();
  beside_code_.deliver_if_due(*file_server_, attempt_);
}

void StreamingTransport::deliver_output() {
  if (output_) output_->deliver(*file_server_, place_of(v1::Place::NEW_OUTPUT, {attempt_}));
}

bool StreamingTransport::deliver_some_logs() try {
  std::vector<v1::Piece> pieces;
  for (const Path& log : list_folder(folder().logs(attempt_.trial))) {
    const std::uint64_t sent = logs_[log.filename()], size = fs::file_size(log);
    if (size <= sent) continue;
    std::string data(std::min(size - sent, kLogBytesAtOnce), '\0');
    const ssize_t count =
        ::pread(open_file(log, O_RDONLY).get(), data.data(), data.size(), static_cast<off_t>(sent));
    if (count != std::ssize(data)) continue;
    v1::Piece& piece = pieces.emplace_back();
    piece.set_name(log.filename());
    piece.set_offset(sent);
    piece.set_data(std::move(data));
  }
  if (pieces.empty()) return false;
  file_server_->deliver(place_of(v1::Place::LOGS, {attempt_}), pieces);
  for (const v1::Piece& piece : pieces) logs_[piece.name()] += piece.data().size();
  return true;
} catch (const std::exception&) {
  return false;  // The next checkpoint will find out what is wrong.
}

void StreamingTransport::send_logs() {
  for (int round = 0; round < kLogRoundsAtOnce && deliver_some_logs(); ++round) continue;
}

void StreamingTransport::hand_in(bool may_resume) {
  while (deliver_some_logs()) continue;
  if (output_) put_away(may_resume);
  beside_code_.deliver(*file_server_, attempt_);
  above_scripts_->deliver(*file_server_, attempt_);
}

void StreamingTransport::put_away(bool may_resume) {
  deliver_output();
  output_.reset();
  if (may_resume) {
    Disk().remove(folder().logs(attempt_.trial));
    remove_checkpoints_if([this](CheckpointId id) { return id != latest_; });
    cache_.put(attempt_.trial, folder());
  }
  Disk().remove(folder().trials());
}

}  // namespace rung
