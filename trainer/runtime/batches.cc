#include "rung/batches.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "base/errors.h"
#include "data/datasets/order.h"

namespace rung {

TensorSource::TensorSource(at::Tensor inputs, at::Tensor targets)
    : all_{std::move(inputs), std::move(targets)} {
  if (all_.inputs.size(0) != all_.targets.size(0)) {
    throw Error("there are {} inputs but {} targets; each sample needs one of each",
                all_.inputs.size(0), all_.targets.size(0));
  }
}

Batch TensorSource::gather(std::span<const std::int64_t> rows) {
  const at::Tensor index = at::tensor(at::IntArrayRef(rows.data(), rows.size()), at::kLong);
  return {all_.inputs.index_select(0, index.to(all_.inputs.device())),
          all_.targets.index_select(0, index.to(all_.targets.device()))};
}

const Batch* TensorSource::whole() const {
  return all_.inputs.device() == all_.targets.device() ? &all_ : nullptr;
}

std::vector<std::int64_t> shuffled_rows(std::int64_t size, std::uint64_t trial_seed, int epoch) {
  return EpochOrder(size, size, trial_seed, epoch).rows(0, size);
}

std::pair<std::int64_t, std::int64_t> shard(std::int64_t count, int rank, int ranks) {
  const auto start = [&](std::int64_t index) {
    return index * (count / ranks) + std::min(index, count % ranks);
  };
  return {start(rank), start(rank + 1)};
}

}  // namespace rung
