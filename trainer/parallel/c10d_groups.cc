#include "trainer/parallel/c10d_groups.h"

#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <torch/cuda.h>

#include <cstdlib>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "trainer/parallel/host_link.h"
#include "trainer/parallel/meeting_point.h"

namespace rung {
namespace {

// A slow rank is for the sweep's epoch_timeout to judge, and a dead one closes its sockets.
constexpr std::chrono::hours kCollectiveTimeout{24};

template <typename Action>
auto blaming_peers(const Action& action) {
  try {
    return action();
  } catch (const c10::Error& error) {
    throw RankLost("cannot reach another rank: {}", error.what_without_backtrace());
  } catch (const std::exception& error) {
    throw RankLost("cannot reach another rank: {}", error.what());
  }
}

class BackendGroup : public Group {
 public:
  BackendGroup(c10::intrusive_ptr<c10d::Backend> backend, c10::Device device)
      : Group(backend->getRank(), backend->getSize()),
        backend_(std::move(backend)),
        device_(device) {}

  Wait start_sum(const at::Tensor& tensor) override {
    std::vector<at::Tensor> tensors{tensor.detach()};
    return waiter(backend_->allreduce(tensors));
  }

  bool asynchronous() const override { return true; }

  void broadcast(const at::Tensor& tensor) override {
    std::vector<at::Tensor> tensors{tensor.detach()};
    waiter(backend_->broadcast(tensors))();
  }

  void barrier() override {
    const at::Tensor token = at::zeros({1}, at::TensorOptions(device_));
    sum(token);
    token.item();  // On a GPU, waiting alone would hold up only the stream.
  }

 private:
  static Wait waiter(c10::intrusive_ptr<c10d::Work> work) {
    return [work = std::move(work)] { blaming_peers([&] { return work->wait(); }); };
  }

  c10::intrusive_ptr<c10d::Backend> backend_;
  c10::Device device_;
};

c10::intrusive_ptr<c10d::Store> open_tcp_store(const Placement& placement) {
  const MeetingPoint point;
  c10d::TCPStoreOptions options;
  options.port = point.port();
  options.isServer = placement.rank == 0;
  options.waitWorkers = false;
  options.timeout = kJoinTimeout;
  options.useLibUV = false;  // Not every build has it.
  if (options.isServer) options.masterListenFd = point.listen();
  return c10::make_intrusive<c10d::TCPStore>(point.host(), options);
}

auto gloo_device(const Placement& placement) {
  using Gloo = c10d::ProcessGroupGloo;
  if (placement.hosts == 1) return Gloo::createDeviceForHostname("127.0.0.1");
  if (const char* interface = std::getenv("GLOO_SOCKET_IFNAME")) {
    return Gloo::createDeviceForInterface(interface);
  }
  const std::optional<std::string> address = MeetingPoint().own_address();
  return address ? Gloo::createDeviceForHostname(*address) : Gloo::createDefaultDevice();
}

class JoinedC10dGroups : public C10dGroups {
 public:
  explicit JoinedC10dGroups(const Placement& placement) : placement_(placement) {
    blaming_peers([&] {
      store_ = placement.hosts == 1 ? open_memory_store() : open_tcp_store(placement);
      auto options = c10d::ProcessGroupGloo::Options::create(kCollectiveTimeout);
      options->devices.push_back(gloo_device(placement));
      gloo_.emplace(c10::make_intrusive<c10d::ProcessGroupGloo>(store_for("gloo"), placement.rank,
                                                                placement.size, options),
                    at::kCPU);
    });
  }

  Group& gloo() override { return *gloo_; }

  Group& for_gpu([[maybe_unused]] c10::Device device) override {
#ifdef USE_C10D_NCCL
    if (!nccl_ && !any_gpu_is_shared()) {
      if (placement_.hosts == 1) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
      auto options = c10d::ProcessGroupNCCL::Options::create();
      options->timeout = kCollectiveTimeout;
      nccl_.emplace(c10::make_intrusive<c10d::ProcessGroupNCCL>(store_for("nccl"), placement_.rank,
                                                                placement_.size, options),
                    device);
    }
#endif
    return nccl_ ? *nccl_ : *gloo_;
  }

 private:
  // A TCPStore would ask the name server about each of its connections, even over loopback.
  c10::intrusive_ptr<c10d::Store> open_memory_store() {
    store_file_ = HostLink(placement_).open_shared(0);
    return c10::make_intrusive<c10d::FileStore>(fmt::format("/proc/self/fd/{}", store_file_.get()),
                                                placement_.size);
  }

  c10::intrusive_ptr<c10d::Store> store_for(const std::string& backend) const {
    return c10::make_intrusive<c10d::PrefixStore>(backend, store_);
  }

  // Asked of every host, since the ranks must agree on the back end.
  [[maybe_unused]] bool any_gpu_is_shared() {
    const bool here = placement_.local_size > static_cast<int>(torch::cuda::device_count());
    const at::Tensor crowded = at::full({1}, here ? 1 : 0, at::kLong);
    gloo_->sum(crowded);
    return crowded.item<std::int64_t>() > 0;
  }

  Placement placement_;
  Descriptor store_file_;
  c10::intrusive_ptr<c10d::Store> store_;
  std::optional<BackendGroup> gloo_;
  std::optional<BackendGroup> nccl_;
};

}  // namespace

std::unique_ptr<C10dGroups> join_c10d(const Placement& placement) {
  return std::make_unique<JoinedC10dGroups>(placement);
}

}  // namespace rung
