#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rung/group.h"
#include "rung/weights.h"

namespace rung {

// Keeps one module the same on every rank, as PyTorch's DistributedDataParallel does. A step is:
//
//   replica.broadcast_buffers();
//   replica.backward(loss_of(model->forward(x), y), rows_here / rows_on_all_ranks);
//   replica.reduce();  // Left out with rung::Optimizer, whose step does it.
//   optimizer.step();
//
// The trainable parameters become views of one flat tensor, and their gradients of another. They
// must have one dtype and one device, and stay there. The group and the module must outlive this.
class DataParallel {
 public:
  static constexpr std::int64_t kBucketBytes = 4 << 20;
  // Each parameter starts at a multiple of this many elements, so on a cache line of its own.
  static constexpr std::int64_t kAlignment = 16;

  // Gives every rank the parameters and buffers of rank 0.
  DataParallel(Group& group, torch::nn::Module& module, std::int64_t bucket_bytes = kBucketBytes);
  DataParallel(const DataParallel&) = delete;
  DataParallel& operator=(const DataParallel&) = delete;
  ~DataParallel();

  // Call it before each training step, and before validating.
  void broadcast_buffers();

  // Sets the gradients to those of `loss * share`, where `share` is this rank's fraction of the
  // whole batch. A rank without rows passes an undefined tensor. Over Gloo or NCCL, each bucket of
  // gradients is sent as soon as it is ready.
  void backward(const at::Tensor& loss, double share);
  void backward(const at::Tensor& loss) { backward(loss, 1.0 / group_.size()); }

  // Sums the gradients over the ranks.
  void reduce();

  Group& group() const { return group_; }
  const at::Tensor& values() const { return values_; }
  const at::Tensor& gradients() const { return gradients_; }
  // Each parameter's part of a tensor that is laid out like values().
  NamedTensors split(const at::Tensor& flat) const;
  // Makes the parameters views of other memory, which must already hold their values.
  void adopt(const at::Tensor& values, const at::Tensor& gradients);

 private:
  struct Parameter {
    std::string name;
    at::Tensor tensor;
    std::int64_t offset;
    at::Tensor gradient;
  };
  struct Bucket {
    std::int64_t begin;
    std::int64_t end;
    int parameters = 0;
    int ready = 0;
  };

  void plan_buckets(std::int64_t bucket_bytes);
  void on_gradient(std::size_t bucket);
  void send_next_bucket();

  Group& group_;
  torch::nn::Module& module_;
  bool has_buffers_;
  std::vector<Parameter> parameters_;
  at::Tensor values_;
  at::Tensor gradients_;
  std::vector<Bucket> buckets_;  // From the last parameters to the first, as backward meets them.
  std::vector<Group::Wait> sent_;
  bool in_backward_ = false;
};

}  // namespace rung
