#include "rung/optimizer.h"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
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
      steps_(at::zeros({}, replica.values().options().dtype(at::kFloat))),
      one_(steps_ + 1) {
  take_slice();
  cut_slice();
}

void Optimizer::take_slice() {
  Group& group = replica_.group();
  const at::Tensor values = replica_.values();
  const auto names = std::visit([](const auto& each) { return moment_names(each); }, algorithm_);

  // The rows are the values, then each moment, then each rank's gradients.
  const std::int64_t first_gradients = 1 + std::ssize(names);
  const std::int64_t row_count = first_gradients + group.size();
  const auto memory = group.share(row_count * values.numel() * values.element_size());
  if (!memory) {
    slice_ = {.values = values, .gradients = replica_.gradients()};
    for (const std::string& name : names) {
      slice_.moments.push_back(moments_.emplace_back(name, at::zeros_like(values)).second);
    }
    return;
  }

  const at::Tensor rows = memory->view(values.scalar_type()).view({row_count, values.numel()});
  if (group.rank() == 0) rows[0].copy_(values);
  group.barrier();
  replica_.adopt(rows[0], rows[first_gradients + group.rank()]);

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

// A GPU's kernel gives one block of threads to each tensor, or to each 65,536 values of it. So a
// small model in one piece would leave most of the GPU idle.
void Optimizer::cut_slice() {
  constexpr std::int64_t kMostPieces = 24;  // One launch takes up to 30.
  constexpr std::int64_t kLine = DataParallel::kAlignment;
  const std::int64_t lines = slice_.values.numel() / kLine;
  const std::int64_t length = kLine * (1 + lines / (slice_.values.is_cuda() ? kMostPieces : 1));
  pieces_.values = slice_.values.split(length);
  pieces_.gradients = slice_.gradients.split(length);
  for (std::size_t i = 0; i < slice_.moments.size(); ++i)
    pieces_.moments[i] = slice_.moments[i].split(length);
  pieces_.steps.assign(pieces_.values.size(), steps_);
}

at::Tensor Optimizer::rates(std::span<const double> lr_factors) const {
  const double lr = std::visit([](const auto& options) { return options.lr; }, algorithm_);
  const at::Tensor factors =
      at::tensor(at::ArrayRef(lr_factors.data(), lr_factors.size()), at::kDouble);
  // A GPU's kernels read the rate as float32.
  return (factors * lr).to(steps_.device(), steps_.is_cpu() ? at::kDouble : at::kFloat);
}

void Optimizer::step(double lr_factor) {
  // It stays on the CPU, since copying it to a GPU would wait for that.
  const double lr = std::visit([](const auto& options) { return options.lr; }, algorithm_);
  step_at(at::scalar_tensor(lr * lr_factor, at::kDouble));
}

void Optimizer::step_at(const at::Tensor& rate) {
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
  steps_.add_(one_);
  std::visit([&](const auto& options) { update(options, rate); }, algorithm_);
  has_stepped_ = true;
  if (sliced) replica_.group().barrier();
}

void Optimizer::update(const Sgd& options, const at::Tensor& rate) {
  at::_fused_sgd_(pieces_.values, pieces_.gradients, pieces_.moments[0], options.weight_decay,
                  options.momentum, rate, options.dampening, options.nesterov, /*maximize=*/false,
                  /*is_first_step=*/!has_stepped_ && options.momentum != 0);
}

template <typename AdamOptions>
void Optimizer::update(const AdamOptions& options, const at::Tensor& rate) {
  const auto kernel = [](const auto&... arguments) {
    if constexpr (std::is_same_v<AdamOptions, AdamW>) {
      at::_fused_adamw_(arguments...);
    } else {
      at::_fused_adam_(arguments...);
    }
  };
  const auto& [values, gradients, moments, steps] = pieces_;
  kernel(values, gradients, moments[0], moments[1], moments[2], steps, rate, options.betas.first,
         options.betas.second, options.weight_decay, options.eps, options.amsgrad,
         /*maximize=*/false);
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors state{{"step", steps_.to(at::kLong)}};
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
  steps_.copy_(own.front().second);
  has_stepped_ = steps_.item<float>() > 0;
}

}  // namespace rung
