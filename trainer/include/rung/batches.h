#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace rung {

struct Batch {
  at::Tensor inputs;
  at::Tensor targets;
};

// Numbered samples. Every rank holds, or maps, all of them.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  virtual std::int64_t size() const = 0;
  // Those rows, of which there is at least one. The next call may reuse the tensors' memory.
  virtual Batch gather(std::span<const std::int64_t> rows) = 0;
  // All the samples, if they are two tensors on one device. rung::fit then picks the rows there.
  virtual const Batch* whole() const { return nullptr; }
};

// Samples along the first dimension of two tensors, on any device.
class TensorSource final : public BatchSource {
 public:
  TensorSource(at::Tensor inputs, at::Tensor targets);

  std::int64_t size() const override { return all_.inputs.size(0); }
  Batch gather(std::span<const std::int64_t> rows) override;
  const Batch* whole() const override;

 private:
  Batch all_;
};

// The order in which rung::fit takes `size` rows in an epoch. It is the same on every rank.
std::vector<std::int64_t> shuffled_rows(std::int64_t size, std::uint64_t trial_seed, int epoch);

// The positions [first, second) that one rank takes of `count`. Shards differ in size by at most
// one, the larger first, and none is padded.
std::pair<std::int64_t, std::int64_t> shard(std::int64_t count, int rank, int ranks);

}  // namespace rung
