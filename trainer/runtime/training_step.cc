#include "trainer/runtime/training_step.h"

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>

namespace rung {
namespace {

class Bfloat16Autocast {
 public:
  explicit Bfloat16Autocast(c10::DeviceType device) : device_(device) {
    at::autocast::set_autocast_dtype(device, at::kBFloat16);
    at::autocast::set_autocast_enabled(device, true);
  }
  Bfloat16Autocast(const Bfloat16Autocast&) = delete;
  Bfloat16Autocast& operator=(const Bfloat16Autocast&) = delete;
  ~Bfloat16Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();  // It holds casts of weights that are about to change.
  }

 private:
  c10::DeviceType device_;
};

NamedTensors copied_to_host(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors)
    tensor = tensor.detach().to(at::kCPU, /*non_blocking=*/false, /*copy=*/true);
  return tensors;
}

}  // namespace

TrainingStep::TrainingStep(Group& group, torch::nn::Module& model, const Objective& objective,
                           Feed feed, const FitOptions& options, c10::Device device)
    : model_(model),
      objective_(objective),
      feed_(feed),
      precision_(options.precision),
      device_(device),
      replica_(group, model),
      optimizer_(replica_, options.optimizer, options.clip_grad_norm),
      loss_(device) {}

void TrainingStep::run(const at::Tensor& rows, const at::Tensor& rate, double share) {
  replica_.broadcast_buffers();
  if (rows.numel() == 0) {
    replica_.backward({}, 0);
  } else {
    loss_.add(backward(feed_.gather(rows), share), rows.numel());
  }
  optimizer_.step_at(rate);
}

at::Tensor TrainingStep::backward(const Batch& batch, double share) {
  if (objective_.backward) return objective_.backward(batch, share);
  std::optional<Bfloat16Autocast> autocast;
  if (precision_ == Precision::kBfloat16) autocast.emplace(device_.type());
  at::Tensor loss = objective_.loss(objective_.forward(batch.inputs), batch.targets);
  autocast.reset();
  replica_.backward(loss, share);
  return loss;
}

NamedTensors TrainingStep::model_and_loss() const {
  NamedTensors tensors = state_dict(model_);
  tensors.emplace_back("(loss)", loss_.tensor());
  return tensors;
}

std::vector<at::Tensor> TrainingStep::outcome() const {
  std::vector<at::Tensor> tensors;
  for (const auto& [name, tensor] : copied_to_host(model_and_loss())) tensors.push_back(tensor);
  return tensors;
}

std::function<void()> TrainingStep::undoing() {
  at::Generator generator = at::globalContext().defaultGenerator(replica_.values().device());
  return [this, generator, draws = generator.get_state(), model = copied_to_host(model_and_loss()),
          moments = copied_to_host(optimizer_.state_dict())]() mutable {
    copy_tensors(model, model_and_loss(), "the copy of the model");
    optimizer_.load_state_dict(moments);
    generator.set_state(draws);
  };
}

}  // namespace rung
