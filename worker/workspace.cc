#include "worker/workspace.h"

#include "base/process.h"
#include "base/trainer_program.h"
#include "proto/transport.h"
#include "worker/transport/code_copy.h"
#include "worker/transport/scratch_space.h"
#include "worker/transport/streaming_transport.h"

namespace rung {
namespace {

void require_program(const v1::Welcome& sweep) {
  if (sweep.command().empty()) {
    trainer_program();  // Builds it, or throws, before any trial can fail.
  } else if (!find_program(sweep.command(0), sweep.workdir())) {
    throw Error("cannot find the program '{}' on this host; check the worker's PATH.",
                sweep.command(0));
  }
}

class SharedWorkspace : public Workspace {
 public:
  explicit SharedWorkspace(const SweepFolder& folder) : store_(folder, disk_) {}

  std::string describe() const override { return "in " + store_.folder().root().string(); }

  v1::Welcome prepare(const v1::Welcome& sweep) override {
    v1::Welcome here = sweep;
    here.set_workdir(find_workdir(sweep).string());
    require_program(here);
    return here;
  }

  std::unique_ptr<CheckpointTransport> transport_for(const v1::OpenGroup& /*layout*/) override {
    return std::make_unique<CheckpointTransport>(store_);
  }

 private:
  Path find_workdir(const v1::Welcome& sweep) const {
    Path workdir = sweep.workdir();
    if (std::filesystem::is_directory(workdir)) return workdir;
    // Mere nearness, such as "../..", would match any folder.
    const Path nearby = (store_.folder().root() / sweep.relative_workdir() / "").lexically_normal();
    if (nearby.parent_path().filename() != workdir.filename() ||
        !std::filesystem::is_directory(nearby)) {
      throw Error("this host does not see {}, where the sweep's code and data are.",
                  workdir.string());
    }
    return nearby.parent_path();
  }

  Disk disk_;
  CheckpointStore store_;
};

class InvitedWorkspace : public Workspace {
 public:
  InvitedWorkspace(const WorkerOptions& options, std::string address, std::uint64_t worker)
      : options_(options),
        address_(std::move(address)),
        worker_(worker),
        scratch_(options.scratch),
        cache_(scratch_.path() / "cache"),
        file_server_(client_for(0)) {}

  std::string describe() const override { return "at " + options_.address.text(); }

  v1::Welcome prepare(const v1::Welcome& sweep) override {
    is_script_ = !sweep.script().empty();
    v1::Welcome here =
        copy_code(*file_server_, sweep,
                  {.root = code(), .sweep_files = sweep_files(), .data = options_.data});
    require_program(here);
    written_.emplace(ChangedFiles(code(), "__pycache__"), scratch_.path().parent_path());
    return here;
  }

  void cancel() override { file_server_->cancel(); }

  std::unique_ptr<CheckpointTransport> transport_for(const v1::OpenGroup& layout) override {
    const SweepFolder folder(scratch_.path() / fmt::format("slot-{}", layout.group()));
    disk_.make_folder(folder.root());
    for (const Path& entry : list_folder(sweep_files())) {
      std::filesystem::create_symlink(entry, folder.root() / entry.filename());
    }
    return std::make_unique<StreamingTransport>(
        CheckpointStore(folder, disk_), client_for(layout.group()), cache_, written_.value(),
        StreamingTransport::Options{.leads = layout.node() == 0,
                                    .spans_hosts = layout.ranks_by_node_size() > 1,
                                    .is_script = is_script_});
  }

 private:
  Path code() const { return scratch_.path() / "code"; }
  Path sweep_files() const { return scratch_.path() / "sweep"; }

  std::unique_ptr<FileClient> client_for(std::uint64_t group) const {
    return std::make_unique<FileClient>(
        [this] { return call_file_server(address_, options_.invitation->credentials()); }, worker_,
        group);
  }

  const WorkerOptions& options_;
  const std::string address_;
  const std::uint64_t worker_;
  Disk disk_;
  ScratchSpace scratch_;
  CheckpointCache cache_;
  std::optional<WrittenFiles> written_;
  std::unique_ptr<FileClient> file_server_;
  bool is_script_ = false;
};

}  // namespace

std::unique_ptr<Workspace> shared_workspace(const SweepFolder& folder) {
  return std::make_unique<SharedWorkspace>(folder);
}

std::unique_ptr<Workspace> invited_workspace(const WorkerOptions& options,
                                             const std::string& address, std::uint64_t worker) {
  return std::make_unique<InvitedWorkspace>(options, address, worker);
}

}  // namespace rung
