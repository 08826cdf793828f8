#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "rung/batches.h"
#include "rung/optimizer.h"
#include "rung/trial.h"

namespace rung {

// A mean over one batch, as a tensor of one element.
using Measure = std::function<at::Tensor(const at::Tensor& outputs, const at::Tensor& targets)>;

struct Objective {
  std::function<at::Tensor(const at::Tensor& inputs)> forward;
  Measure loss;
  // Each is measured on the validation samples, and reported as "val_" and its name.
  std::map<std::string, Measure> metrics;
  // Optional: takes autograd's place in training. It overwrites each parameter's gradient, in
  // place, with that of the batch's mean loss times `share`, and returns the mean loss.
  std::function<at::Tensor(const Batch& batch, double share)> backward;
  // Optional: metrics that are no mean over samples, such as an AUC, also reported after "val_". It
  // gets the validation outputs and targets of all the ranks, as float32 matrices on the CPU with
  // a row for each sample, and may change them.
  std::function<Metrics(const at::Tensor& outputs, const at::Tensor& targets)> overall;
  // Reported as they are, with every epoch.
  Metrics constants;
  // train_loss and val_loss are reported as the loss times this.
  double loss_unit = 1;
};

// What the learning rate is multiplied by as training goes on.
struct Schedule {
  enum class Kind { kConstant, kCosine, kStep };

  Kind kind = Kind::kConstant;
  double warmup_epochs = 0;      // A linear rise, step by step.
  std::optional<double> epochs;  // Where the cosine ends; by default, the trial's max_epochs.
  double final_factor = 0;       // What it ends at.
  int step_size = 1;             // With kStep, every so many epochs
  double gamma = 0.1;            // the factor is multiplied by this.

  // For a step counted from 0.
  double factor(std::int64_t step, std::int64_t steps_per_epoch, int max_epochs) const;
  // The same, for training whose last epoch may be cut short.
  double factor_within(std::int64_t step, std::int64_t steps_per_epoch,
                       std::int64_t all_steps) const;
};

enum class Precision {
  kFloat32,
  kBfloat16,  // Training runs under autocast. Weights and validation stay in float32.
};

struct FitOptions {
  Algorithm optimizer = AdamW{};
  std::int64_t batch_size = 64;  // Over all ranks together.
  Schedule schedule;
  std::optional<double> clip_grad_norm;
  // By default, all of them. Each epoch goes on where the last one stopped.
  std::optional<std::int64_t> samples_per_epoch;
  bool shuffle = true;
  std::optional<c10::Device> device;  // By default, the trial's.
  Precision precision = Precision::kFloat32;
  Transport transport = Transport::kAuto;
  bool validate = true;  // If not, the validation samples are not used, and may be none.
  // The trial ends after this epoch, while the schedule still runs to its max_epochs.
  std::optional<int> stop_epoch;
  // Replay the training step as a CUDA graph, if there is one rank and the samples are on its GPU.
  // The objective's functions are then not called at each step, so they must launch the same
  // kernels every time, and keep all that changes in the model's parameters and buffers.
  bool graph = false;
};

// Trains the model on all the trial's ranks until the trial pauses or stops, restoring and saving
// checkpoints, and reporting train_loss, val_loss and the objective's metrics. The batches depend
// only on the trial's seed and the epoch, and not on the number of ranks.
void fit(Trial& trial, torch::nn::Module& model, const Objective& objective, BatchSource& train,
         BatchSource& validation, const FitOptions& options = {});

}  // namespace rung
