#pragma once

#include <map>

#include "transfer/file_client.h"
#include "worker/transport/checkpoint_cache.h"
#include "worker/transport/checkpoint_transport.h"
#include "worker/transport/written_files.h"

namespace rung {

// For a group on an invited worker. Its ranks work in a folder of its own that is laid out like the
// sweep's, and that holds one attempt at a time. Destroying it removes that folder.
class StreamingTransport : public CheckpointTransport {
 public:
  struct Options {
    bool leads = true;
    bool spans_hosts = false;
    bool is_script = false;  // Its output/ is whole only when the attempt has ended.
  };

  // `cache` and `beside_code` must outlive it.
  StreamingTransport(CheckpointStore store, std::unique_ptr<FileClient> file_server,
                     CheckpointCache& cache, WrittenFiles& beside_code, Options options);
  ~StreamingTransport() override;

  bool streams() const override { return true; }
  void fetch(const v1::Start& start) override;
  bool discard_if_empty(CheckpointId id) override;
  std::vector<FileRecord> publish(CheckpointId id) override;
  void sync_trial(TrialId trial) override;
  void on_published(CheckpointId last) override;
  void contribute(CheckpointId id) override;
  void send_logs() override;
  void hand_in(bool may_resume) override;
  void cancel() override { file_server_->cancel(); }
  bool can_blame_sweep_disk() const override { return file_server_->has_met_failing_disk(); }

 private:
  const SweepFolder& folder() const { return store().folder(); }
  void fetch_output();
  void fetch_results_of(TrialId parent);
  void deliver_output();
  void put_away(bool may_resume);
  // Returns false if there were none to send.
  bool deliver_some_logs();
  void remove_checkpoints_if(const std::function<bool(CheckpointId)>& unwanted);

  std::unique_ptr<FileClient> file_server_;
  CheckpointCache& cache_;
  WrittenFiles& beside_code_;
  std::optional<WrittenFiles> above_scripts_;  // In the folders that this slot's scripts run below.
  Options options_;
  AttemptId attempt_;
  CheckpointId latest_;
  std::optional<ChangedFiles> output_;  // From when it has been fetched until it is handed in.
  std::map<std::string, std::uint64_t> logs_;  // How much of each the sweep folder has.
  // Checkpoints that only other hosts' ranks had a part in, published on the way to finding out.
  std::map<CheckpointId, std::vector<FileRecord>> published_early_;
};

}  // namespace rung
