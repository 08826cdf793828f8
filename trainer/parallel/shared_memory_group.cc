#include "trainer/parallel/shared_memory_group.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>

#include "trainer/parallel/host_barrier.h"

namespace rung {
namespace {

class SharedMemoryGroup final : public Group {
 public:
  explicit SharedMemoryGroup(const Placement& placement)
      : Group(placement.rank, placement.size),
        link_(placement),
        barrier_(link_, placement),
        slots_(map(size() * kSlotBytes).view({size(), kSlotBytes})) {}

  Wait start_sum(const at::Tensor& tensor) override {
    for_each_piece(tensor, [this](const at::Tensor& piece, const at::Tensor& slots) {
      slots[rank()].copy_(piece);
      barrier();
      piece.copy_(slots[0]);
      for (int other = 1; other < size(); ++other) piece.add_(slots[other]);
    });
    return [] {};
  }

  void broadcast(const at::Tensor& tensor) override {
    for_each_piece(tensor, [this](const at::Tensor& piece, const at::Tensor& slots) {
      if (rank() == 0) slots[0].copy_(piece);
      barrier();
      if (rank() != 0) piece.copy_(slots[0]);
    });
  }

  void barrier() override { barrier_.arrive_and_wait(); }

  std::optional<at::Tensor> share(std::int64_t bytes) override { return map(bytes); }

 private:
  static constexpr std::int64_t kSlotBytes = 1 << 20;

  at::Tensor map(std::int64_t bytes) {
    const std::shared_ptr<void> memory = link_.map_shared(std::max<std::int64_t>(bytes, 1));
    return at::from_blob(memory.get(), {bytes}, [memory](void* /*data*/) {}, at::kByte);
  }

  // Calls exchange(piece, slots), where each rank has one slot of the piece's type and length.
  template <typename Exchange>
  void for_each_piece(const at::Tensor& tensor, const Exchange& exchange) {
    if (tensor.numel() == 0) return;
    const at::Tensor slots = slots_.view(tensor.scalar_type());
    for (const at::Tensor& piece : tensor.detach().view(-1).split(slots.size(1))) {
      exchange(piece, slots.narrow(1, 0, piece.numel()));
      barrier();  // No slot is written again until every rank has read it.
    }
  }

  HostLink link_;
  HostBarrier barrier_;
  at::Tensor slots_;
};

}  // namespace

std::unique_ptr<Group> join_shared_memory(const Placement& placement) {
  return std::make_unique<SharedMemoryGroup>(placement);
}

}  // namespace rung
