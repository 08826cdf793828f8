#include <gmock/gmock.h>

#include "tests/scratch_folder.h"
#include "tests/transfer/memory_stream.h"
#include "transfer/file_client.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Place = v1::Place;

constexpr Grants::Holder kHolder{.worker = 7, .group = 1};
constexpr AttemptId kAttempt{.trial = 3, .number = 2};
constexpr CheckpointId kResumed{{3, 1}, 4}, kNext{kAttempt, 5};

// Long enough for three pieces, and different in each.
std::string weights() {
  std::string bytes;
  for (int number = 0; bytes.size() < 1'200'000; ++number) bytes += std::to_string(number);
  return bytes;
}

// A sweep folder with its file_server, and a worker that holds one grant.
struct Transfer {
  Transfer() {
    file_server.grants().grant(kHolder,
                               {kAttempt, "{}", kResumed, {}, /*first_rank=*/0, /*ranks=*/1});
    here.write("weights.pt", weights());
    here.write("state/empty", "");
  }

  std::vector<FileRecord> records() const {
    return {record_file(here.path(), "state/empty"), record_file(here.path(), "weights.pt")};
  }

  std::vector<FileRecord> publish(CheckpointId id = kNext) {
    v1::Seal seal;
    seal.set_publish(true);
    return client.deliver(place_of(Place::STAGING, id), here.path(), plain_files_in(here.path()),
                          seal);
  }

  void deliver_piece(const v1::Place& place, const std::string& name) {
    v1::Piece piece;
    piece.set_name(name);
    piece.set_data("x");
    client.deliver(place, {piece});
  }

  void store_checkpoint_to_resume() const {
    Disk().make_folder(folder.checkpoint(kResumed));
    copy(here.path(), folder.checkpoint(kResumed), std::filesystem::copy_options::recursive);
  }

  bool meddle(v1::Parcel& parcel) {
    if (++parcels == break_at) return false;
    if (!parcel.has_piece() || parcel.piece().data().empty()) return true;
    bytes += parcel.piece().data().size();
    if (pieces_to_spoil-- > 0) parcel.mutable_piece()->mutable_data()->front() ^= 1;
    return true;
  }

  ScratchFolder there, here, downloads;
  SweepFolder folder{there.path() / "sweep"};
  Disk disk;
  FileServer file_server{CheckpointStore(folder, disk), "snapshot"};
  int parcels = 0, break_at = 0, pieces_to_spoil = 0;
  std::size_t bytes = 0;
  FileClient client{[this] {
                      return std::make_unique<MemoryStream>(
                          file_server, std::bind_front(&Transfer::meddle, this));
                    },
                    kHolder.worker, kHolder.group};
};

TEST(FileServer, PublishesEachByteOnceWhereverTheStreamBreaks) {
  for (int break_at = 1, parcels = 1; break_at <= parcels; ++break_at) {
    Transfer transfer;
    transfer.break_at = break_at;
    EXPECT_EQ(transfer.publish(), transfer.records()) << break_at;
    EXPECT_FALSE(find_fault(transfer.folder.checkpoint(kNext), transfer.records())) << break_at;
    EXPECT_THAT(list_folder(transfer.folder.checkpoints(3)),
                ElementsAre(transfer.folder.checkpoint(kNext)));
    EXPECT_EQ(transfer.bytes, weights().size()) << break_at;
    if (break_at == 1) parcels = transfer.parcels - 3;  // Less the broken one, and the list.
  }
}

TEST(FileServer, HandsOutEachByteOnceWhereverTheStreamBreaks) {
  for (int break_at = 3; break_at <= 7; ++break_at) {
    Transfer transfer;
    transfer.store_checkpoint_to_resume();
    transfer.break_at = break_at;
    EXPECT_FALSE(transfer.client.fetch(place_of(Place::CHECKPOINT, kResumed), transfer.records(),
                                       transfer.downloads.path()));
    EXPECT_FALSE(find_fault(transfer.downloads.path(), transfer.records())) << break_at;
    EXPECT_EQ(transfer.bytes, weights().size()) << break_at;
    EXPECT_GT(transfer.parcels, break_at);
  }
}

TEST(FileServer, PublishesNothingThatFailsItsChecksum) {
  Transfer once, always;
  once.pieces_to_spoil = 1;
  EXPECT_EQ(once.publish(), once.records());
  EXPECT_EQ(once.bytes, 2 * weights().size());
  always.pieces_to_spoil = 1000;
  EXPECT_THROW(always.publish(), UnreadableFile);
  EXPECT_FALSE(exists(always.folder.checkpoint(kNext)));
}

TEST(FileServer, CallsACheckpointDamagedOnlyIfItsOwnCopyIs) {
  Transfer transfer;
  transfer.store_checkpoint_to_resume();
  const auto fetch = [&] {
    Disk().remove(transfer.downloads.path() / "weights.pt");
    return transfer.client.fetch(place_of(Place::CHECKPOINT, kResumed), transfer.records(),
                                 transfer.downloads.path());
  };
  transfer.pieces_to_spoil = 1;
  EXPECT_FALSE(fetch());
  write_file(transfer.folder.checkpoint(kResumed) / "weights.pt", "rot");
  EXPECT_EQ(fetch().value().describe(), "weights.pt fails its checksum");
  Disk().remove(transfer.folder.checkpoint(kResumed));
  EXPECT_EQ(fetch().value().describe(), "weights.pt is missing");
}

TEST(FileServer, VouchesOnlyForWhatItHasMadeDurable) {
  Transfer transfer;
  Grants& grants = transfer.file_server.grants();
  EXPECT_FALSE(grants.vouch_for(kHolder, kNext, transfer.records()));
  EXPECT_TRUE(grants.vouch_for(kHolder, kNext, {}));
  EXPECT_FALSE(grants.vouch_for(kHolder, {{4, 1}, 1}, {}));
  transfer.publish();
  EXPECT_TRUE(grants.vouch_for(kHolder, kNext, transfer.records()));
  transfer.publish({kAttempt, 6});
  EXPECT_FALSE(grants.vouch_for(kHolder, {kAttempt, 6}, {{"weights.pt", 1, 2}}));
}

TEST(FileServer, TakesNothingOutsideTheAttemptsOwnFolders) {
  Transfer transfer;
  const v1::Place staging = place_of(Place::STAGING, kNext);
  Disk().make_folder(transfer.folder.staging(kNext));
  create_directory_symlink(transfer.there.path(), transfer.folder.staging(kNext) / "link");
  const std::string absolute = transfer.there.path() / "x";
  for (const char* name : {"../x", "a/../../x", absolute.c_str(), "", ".", "link/x"}) {
    EXPECT_THROW(transfer.deliver_piece(staging, name), TransferRefused) << name;
  }
  for (const v1::Place& place :
       {place_of(Place::STAGING, {{4, 2}, 5}), place_of(Place::STAGING, {{3, 1}, 5}),
        place_of(Place::CHECKPOINT, kResumed), place_of(Place::OUTPUT, kNext),
        place_of(Place::CODE), place_of(Place::SWEEP_FILES), place_of(Place::LOGS, kNext)}) {
    EXPECT_THROW(transfer.deliver_piece(place, "attempt-2-rank-1.log"), TransferRefused);
  }
  transfer.deliver_piece(place_of(Place::LOGS, kNext), "attempt-2-rank-0.log");
  EXPECT_THAT(plain_files_in(transfer.there.path()),
              ElementsAre("sweep/trials/000003/config.json",
                          "sweep/trials/000003/logs/attempt-2-rank-0.log"));
}

TEST(FileServer, HandsOutOnlyWhatTheAttemptNeeds) {
  Transfer transfer;
  transfer.there.write("sweep/.rung/token", "private");
  transfer.there.write("sweep/function/function.pkl", "public");
  const v1::Place files = place_of(Place::SWEEP_FILES);
  EXPECT_THAT(transfer.client.list(files),
              ElementsAre(record_file(transfer.folder.root(), "function/function.pkl")));
  EXPECT_TRUE(transfer.client.fetch(files, {record_file(transfer.folder.root(), ".rung/token")},
                                    transfer.downloads.path()));
  EXPECT_THAT(plain_files_in(transfer.downloads.path()), IsEmpty());
  EXPECT_THROW(transfer.client.list(place_of(Place::CHECKPOINT, {{4, 1}, 4})), TransferRefused);
  EXPECT_THROW(transfer.client.list(place_of(Place::OUTPUT, {{4}})), TransferRefused);
}

TEST(FileServer, TakesOnlyLogsOnceTheAttemptIsOverAndNothingFromAWorkerThatHasLeft) {
  Transfer transfer;
  transfer.file_server.grants().end_attempt(kHolder);
  EXPECT_THROW(transfer.publish(), TransferRefused);
  transfer.deliver_piece(place_of(Place::LOGS, kNext), "attempt-2-rank-0.log");
  transfer.file_server.grants().withdraw(kHolder);
  EXPECT_THROW(transfer.client.list(place_of(Place::CODE)), TransferRefused);
  EXPECT_THAT(list_folder(transfer.folder.checkpoints(3)), IsEmpty());
}

TEST(FileServer, ReplacesALinkInTheOutputInsteadOfFollowingIt) {
  Transfer transfer;
  transfer.there.write("sweep/trials/000003/output/old/file", "");
  create_directory_symlink(transfer.downloads.path(), transfer.folder.output(3) / "state");
  v1::Seal seal;
  seal.add_removed("old/file");
  transfer.client.deliver(place_of(Place::NEW_OUTPUT, kNext), transfer.here.path(), {"state/empty"},
                          seal);
  EXPECT_THAT(list_folder(transfer.folder.output(3)),
              ElementsAre(transfer.folder.output(3) / "state"));
  EXPECT_THAT(plain_files_in(transfer.folder.output(3)), ElementsAre("state/empty"));
  EXPECT_THAT(plain_files_in(transfer.downloads.path()), IsEmpty());
}

}  // namespace
}  // namespace rung
