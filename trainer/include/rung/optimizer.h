#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "rung/data_parallel.h"

namespace rung {

// The options and defaults of torch.optim's classes of the same names.
struct Sgd {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};
struct Adam {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
};
struct AdamW {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
};
using Algorithm = std::variant<Sgd, Adam, AdamW>;

// Reduces a replica's gradients and updates its parameters with one fused kernel.
//
// Ranks that can share memory hold one copy of the parameters and of this state between them, and
// each sums and updates only its own slice. Between steps the parameters must then only be read,
// or be given the same values by every rank.
class Optimizer {
 public:
  // Every rank constructs it together. The replica must outlive it. `clip_grad_norm` bounds the
  // norm of the summed gradient, as clip_grad_norm_ does.
  Optimizer(DataParallel& replica, const Algorithm& algorithm,
            std::optional<double> clip_grad_norm = std::nullopt);
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // The learning rate is multiplied by `lr_factor` for this step. A parameter that the loss did not
  // use is taken to have a zero gradient.
  void step(double lr_factor = 1);
  // The same in two parts, so that a graph can replay a step: the learning rates of many steps, on
  // the parameters' device, and a step at one of them. Only the first step cannot be replayed.
  at::Tensor rates(std::span<const double> lr_factors) const;
  void step_at(const at::Tensor& rate);

  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 private:
  void take_slice();
  void cut_slice();
  void update(const Sgd& options, const at::Tensor& rate);
  template <typename AdamOptions>
  void update(const AdamOptions& options, const at::Tensor& rate);

  DataParallel& replica_;
  Algorithm algorithm_;
  std::optional<double> clip_grad_norm_;
  bool has_stepped_ = false;
  at::Tensor steps_;  // Counted in float32, as the kernels want and as PyTorch does.
  at::Tensor one_;
  NamedTensors moments_;  // Each laid out like the replica's values.

  // The part that this rank updates: all of each tensor, unless memory is shared.
  struct Slice {
    at::Tensor values;
    at::Tensor gradients;
    std::vector<at::Tensor> moments;
    std::vector<at::Tensor> peer_gradients;
  } slice_;

  // The slice as the kernel takes it, cut into equal pieces.
  struct Pieces {
    std::vector<at::Tensor> values;
    std::vector<at::Tensor> gradients;
    std::array<std::vector<at::Tensor>, 3> moments;  // Empty where the algorithm has fewer.
    std::vector<at::Tensor> steps;
  } pieces_;
};

}  // namespace rung
