#include "rung/optimizer.h"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "rung/batches.h"

namespace rung {
namespace {

std::vector<std::string> moment_names(const Sgd& options) {
  if (options.momentum == 0) return {};
  return {"momentum_buffer"};
}

template <typename AdamOptions>
std::vector<std::string> moment_names(const AdamOptions& options) {
  if (options.amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  return {"exp_avg", "exp_avg_sq"};
}

}  // namespace

Optimizer::Optimizer(DataParallel& replica, const Algorithm& algorithm,
                     std::optional<double> clip_grad_norm)
    : replica_(replica),
      algorithm_(algorithm),
      clip_grad_norm_(clip_grad_norm),
      step_tensor_(at::zeros({}, replica.values().options().dtype(at::kFloat))) {
  Group& group = replica.group();
  const at::Tensor values = replica.values();
  const auto names = std::visit([](const auto& each) { return moment_names(each); }, algorithm);

  // The rows are the values, then each moment, then each rank's gradients.
  const std::int64_t first_gradients = 1 + std::ssize(names);
  const std::int64_t row_count = first_gradients + group.size();
  const auto memory = group.share(row_count * values.numel() * values.element_size());
  if (!memory) {
    slice_ = {.values = values, .gradients = replica.gradients()};
    for (const std::string& name : names) {
      slice_.moments.push_back(moments_.emplace_back(name, at::zeros_like(values)).second);
    }
    return;
  }

  const at::Tensor rows = memory->view(values.scalar_type()).view({row_count, values.numel()});
  if (group.rank() == 0) rows[0].copy_(values);
  group.barrier();
  replica.adopt(rows[0], rows[first_gradients + group.rank()]);

  constexpr std::int64_t kLine = DataParallel::kAlignment;
  const auto [begin, end] = shard(values.numel() / kLine, group.rank(), group.size());
  const at::Tensor own = rows.slice(1, begin * kLine, end * kLine);
  slice_ = {.values = own[0], .gradients = own[first_gradients + group.rank()]};
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    moments_.emplace_back(names[i], rows[1 + i]);
    slice_.moments.push_back(own[1 + i]);
  }
  for (int peer = 0; peer < group.size(); ++peer) {
    if (peer != group.rank()) slice_.peer_gradients.push_back(own[first_gradients + peer]);
  }
}

void Optimizer::step(double lr_factor) {
  const at::NoGradGuard no_grad;
  const bool sliced = !slice_.peer_gradients.empty();
  if (sliced) {
    replica_.group().barrier();  // Every gradient is written, and no rank still reads the values.
    for (const at::Tensor& peer : slice_.peer_gradients) slice_.gradients.add_(peer);
  } else {
    replica_.reduce();
  }
  if (clip_grad_norm_) {
    const at::Tensor square =
        at::linalg_vector_norm(slice_.gradients, 2, {}, false, at::kDouble).square();
    if (sliced) replica_.group().sum(square);
    slice_.gradients.mul_((*clip_grad_norm_ / (square.sqrt() + 1e-6)).clamp_max(1));
  }
  ++steps_;
  std::visit([&](const auto& options) { update(options, options.lr * lr_factor); }, algorithm_);
  if (sliced) replica_.group().barrier();
}

void Optimizer::update(const Sgd& options, double lr) {
  at::_fused_sgd_(slice_.values, slice_.gradients, slice_.moments, options.weight_decay,
                  options.momentum, lr, options.dampening, options.nesterov, /*maximize=*/false,
                  /*is_first_step=*/steps_ == 1 && options.momentum != 0);
}

template <typename AdamOptions>
void Optimizer::update(const AdamOptions& options, double lr) {
  step_tensor_.fill_(steps_);
  const auto kernel = [](const auto&... arguments) {
    if constexpr (std::is_same_v<AdamOptions, AdamW>) {
      at::_fused_adamw_(arguments...);
    } else {
      at::_fused_adam_(arguments...);
    }
  };
  const at::TensorList moments = slice_.moments;
  kernel(slice_.values, slice_.gradients, moments[0], moments[1], moments.slice(2), step_tensor_,
         lr, options.betas.first, options.betas.second, options.weight_decay, options.eps,
         options.amsgrad, /*maximize=*/false);
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors state{{"step", at::scalar_tensor(steps_, at::kLong)}};
  for (const auto& [moment, flat] : moments_) {
    for (const auto& [name, part] : replica_.split(flat)) {
      state.emplace_back(name + '.' + moment, part);
    }
  }
  return state;
}

void Optimizer::load_state_dict(const NamedTensors& state) {
  const NamedTensors own = state_dict();
  copy_tensors(state, own, "the optimizer's checkpoint");
  steps_ = own.front().second.item<std::int64_t>();
}

}  // namespace rung
