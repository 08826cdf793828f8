#include "rung/data_parallel.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/nn/module.h>

#include <map>
#include <ranges>
#include <unordered_set>

#include "base/errors.h"

namespace rung {
namespace {

class GradientHook : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit GradientHook(std::function<void()> call) : call_(std::move(call)) {}
  void operator()(const at::Tensor& /*parameter*/) override { call_(); }

 private:
  std::function<void()> call_;
};

// One message for each dtype, rather than one for each tensor.
void broadcast_together(Group& group, const std::vector<at::Tensor>& tensors) {
  if (group.size() == 1) return;
  const at::NoGradGuard no_grad;
  std::map<at::ScalarType, std::vector<at::Tensor>> by_type;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined()) by_type[tensor.scalar_type()].push_back(tensor);
  }
  for (const auto& [type, alike] : by_type) {
    std::vector<at::Tensor> flattened;
    for (const at::Tensor& tensor : alike) flattened.push_back(tensor.reshape(-1));
    const at::Tensor message = at::cat(flattened);
    group.broadcast(message);
    if (group.rank() == 0) continue;
    std::int64_t offset = 0;
    for (const at::Tensor& tensor : alike) {
      tensor.copy_(message.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
      offset += tensor.numel();
    }
  }
}

}  // namespace

DataParallel::DataParallel(Group& group, torch::nn::Module& module, std::int64_t bucket_bytes)
    : group_(group), module_(module), has_buffers_(!module.buffers().empty()) {
  std::vector<at::Tensor> frozen;
  std::unordered_set<const void*> seen;  // A tied parameter has several names.
  std::int64_t length = 0;
  for (const auto& named : module.named_parameters()) {
    const at::Tensor& tensor = named.value();
    if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
    if (!tensor.requires_grad()) {
      frozen.push_back(tensor);
      continue;
    }
    parameters_.push_back({named.key(), tensor, length});
    length += (tensor.numel() + kAlignment - 1) / kAlignment * kAlignment;
    const Parameter& first = parameters_.front();
    if (tensor.dtype() != first.tensor.dtype() || tensor.device() != first.tensor.device()) {
      throw Error("the parameters {} and {} differ in dtype or device; make them alike", first.name,
                  named.key());
    }
  }
  if (parameters_.empty()) throw Error("the model has no parameters to train");

  const at::Tensor values = at::zeros({length}, parameters_.front().tensor.options());
  for (const auto& [name, tensor, offset, gradient] : parameters_) {
    values.narrow(0, offset, tensor.numel()).copy_(tensor.detach().reshape(-1));
  }
  group_.broadcast(values);
  adopt(values, at::zeros_like(values));
  broadcast_together(group_, frozen);
  broadcast_buffers();
  plan_buckets(bucket_bytes);
}

DataParallel::~DataParallel() {
  if (!group_.asynchronous()) return;
  for (const Parameter& parameter : parameters_) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter.tensor, nullptr);
  }
}

NamedTensors DataParallel::split(const at::Tensor& flat) const {
  NamedTensors parts;
  for (const auto& [name, tensor, offset, gradient] : parameters_) {
    parts.emplace_back(name, flat.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
  }
  return parts;
}

void DataParallel::adopt(const at::Tensor& values, const at::Tensor& gradients) {
  values_ = values;
  gradients_ = gradients;
  const NamedTensors value_parts = split(values);
  const NamedTensors gradient_parts = split(gradients);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    Parameter& parameter = parameters_[i];
    parameter.tensor.set_data(value_parts[i].second);
    // The same memory, but not a view to autograd, which torch::optim's zero_grad() would refuse.
    parameter.gradient = gradient_parts[i].second.variable_data();
    parameter.tensor.mutable_grad() = parameter.gradient;
  }
}

void DataParallel::plan_buckets(std::int64_t bucket_bytes) {
  buckets_.push_back({.begin = values_.numel(), .end = values_.numel()});
  for (const Parameter& parameter : std::views::reverse(parameters_)) {
    const Bucket last = buckets_.back();
    if (last.parameters > 0 && (last.end - last.begin) * values_.element_size() >= bucket_bytes) {
      buckets_.push_back({.end = last.begin});
    }
    buckets_.back().begin = parameter.offset;
    ++buckets_.back().parameters;
    if (!group_.asynchronous()) continue;
    torch::autograd::impl::set_post_acc_grad_hooks(
        parameter.tensor, std::make_unique<GradientHook>(
                              [this, index = buckets_.size() - 1] { on_gradient(index); }));
  }
}

void DataParallel::broadcast_buffers() {
  // They are looked up afresh, since a module may replace a buffer.
  if (has_buffers_ && group_.size() > 1) broadcast_together(group_, module_.buffers());
}

void DataParallel::backward(const at::Tensor& loss, double share) {
  if (!sent_.empty()) throw Error("call reduce() or the optimizer's step() after each backward()");
  gradients_.zero_();
  // A torch::optim optimizer's zero_grad() would have detached them.
  for (Parameter& parameter : parameters_) parameter.tensor.mutable_grad() = parameter.gradient;
  if (!loss.defined()) return;
  for (Bucket& bucket : buckets_) bucket.ready = 0;
  in_backward_ = true;
  (share == 1 ? loss : loss * share).backward();
  in_backward_ = false;
}

void DataParallel::on_gradient(std::size_t bucket) {
  if (!in_backward_) return;
  ++buckets_[bucket].ready;
  // Buckets go in index order: ranks must agree on the sequence of collectives.
  while (sent_.size() < buckets_.size() &&
         buckets_[sent_.size()].ready == buckets_[sent_.size()].parameters) {
    send_next_bucket();
  }
}

void DataParallel::send_next_bucket() {
  const Bucket& bucket = buckets_[sent_.size()];
  sent_.push_back(group_.start_sum(gradients_.slice(0, bucket.begin, bucket.end)));
}

void DataParallel::reduce() {
  if (group_.size() == 1) return;
  while (sent_.size() < buckets_.size()) send_next_bucket();
  for (const Group::Wait& wait : std::exchange(sent_, {})) wait();
}

}  // namespace rung
