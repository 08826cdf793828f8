#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace rung {

// How the ranks of a trial exchange tensors.
enum class Transport {
  kAuto,  // Shared memory between CPUs of one host, NCCL between GPUs, and otherwise Gloo.
  kGloo,
};

// The ranks of one trial. Every rank must make the same calls in the same order, from one thread at
// a time, with contiguous tensors of the same size. A call throws if another rank has gone; let
// that exception reach rung::main, so that the trial is retried.
class Group {
 public:
  // Returns once the operation is complete.
  using Wait = std::function<void()>;

  Group(int rank, int size) : rank_(rank), size_(size) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  virtual ~Group() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Replaces the tensor by its sum over the ranks, the same to the bit on each.
  void sum(const at::Tensor& tensor) { start_sum(tensor)(); }
  virtual Wait start_sum(const at::Tensor& tensor) = 0;
  // Whether start_sum works in the background.
  virtual bool asynchronous() const { return false; }

  // Replaces the tensor by rank 0's.
  virtual void broadcast(const at::Tensor& tensor) = 0;

  // Returns once every rank has called it. Earlier writes to shared memory are then visible.
  virtual void barrier() = 0;

  // Zeroed memory that all the ranks see, as a uint8 tensor, if they can share any.
  virtual std::optional<at::Tensor> share(std::int64_t /*bytes*/) { return std::nullopt; }

 private:
  int rank_;
  int size_;
};

}  // namespace rung
