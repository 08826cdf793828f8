#include "trainer/parallel/groups.h"

#include "trainer/parallel/shared_memory_group.h"

namespace rung {
namespace {

class SingleRank : public Group {
 public:
  SingleRank() : Group(0, 1) {}

  Wait start_sum(const at::Tensor& /*tensor*/) override {
    return [] {};
  }
  void broadcast(const at::Tensor& /*tensor*/) override {}
  void barrier() override {}
};

}  // namespace

Group& Groups::join(const Placement& placement, c10::Device device, Transport transport) {
  if (placement.size == 1) {
    if (!local_) local_ = std::make_unique<SingleRank>();
    return *local_;
  }
  if (transport == Transport::kAuto && device.is_cpu() && placement.hosts == 1) {
    if (!local_) local_ = join_shared_memory(placement);
    return *local_;
  }
  if (!networked_) networked_ = join_c10d(placement);
  return transport == Transport::kAuto && device.is_cuda() ? networked_->for_gpu(device)
                                                           : networked_->gloo();
}

}  // namespace rung
