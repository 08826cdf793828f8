#include "rung/fit.h"

#include <torch/nn/module.h>

#include <cmath>
#include <numbers>

#include "base/errors.h"
#include "data/datasets/order.h"
#include "trainer/graphs/graphs.h"
#include "trainer/runtime/step_graph.h"

namespace rung {
namespace {

// Without gradients, a batch this many times larger takes about the same memory.
constexpr std::int64_t kValidationBatchFactor = 4;
// An epoch's rows and rates go to the device in stretches of up to so many rows.
constexpr std::int64_t kMostRowsAhead = 1 << 20;

void warn_of_eager_steps(Trial& trial, std::string_view why) {
  trial.warn(fmt::format("training steps run eagerly, which is slower than as a graph: {}", why));
}

class Fitter {
 public:
  Fitter(Trial& trial, torch::nn::Module& model, const Objective& objective, BatchSource& train,
         const FitOptions& options, c10::Device device)
      : trial_(trial),
        model_(model),
        objective_(objective),
        options_(options),
        device_(device),
        step_(trial.group(device, options.transport), model, objective, Feed(train, device),
              options, device),
        epoch_rows_(trial.step_due(1) ? *trial.step_due(1) * options.batch_size
                                      : options.samples_per_epoch.value_or(train.size())),
        batch_size_(std::min(options.batch_size, epoch_rows_)),
        usual_steps_((epoch_rows_ - 1) / batch_size_ + 1),
        stretch_steps_(std::clamp<std::int64_t>(kMostRowsAhead / batch_size_, 1, usual_steps_)) {
    if (!options.graph || trial.world_size() > 1) return;
    if (graphs::available(device) && step_.feed().is_on_device()) {
      graph_.emplace(step_, StepGraph::Size{stretch_steps_, batch_size_},
                     [&trial](std::string_view why) { warn_of_eager_steps(trial, why); });
    } else if (device.is_cuda()) {
      warn_of_eager_steps(trial, graphs::available(device)
                                     ? "the samples are not kept on the GPU"
                                     : "CUDA's headers were missing when the trainer was built; "
                                       "install triton with pip, or cuda-nvcc with conda");
    }
  }

  void run(const Feed& validation) {
    for (const int epoch : trial_.epochs(model_, {{"optimizer", step_.optimizer()}})) {
      const Mean train_loss = train_epoch(epoch);
      step_.replica().broadcast_buffers();
      std::map<std::string, Mean> metrics;
      if (options_.validate) metrics = validate(validation);
      metrics["train_loss"] = in_units(train_loss);
      for (const auto& [name, value] : objective_.constants) metrics[name] = known_to_all(value);
      trial_.report(metrics);
      if (epoch == options_.stop_epoch) break;
    }
  }

 private:
  // Consecutive steps of one epoch. Only the last batch may be smaller than the others.
  struct Stretch {
    at::Tensor rows;
    at::Tensor rates;
    bool begins_training;
  };

  std::int64_t steps_by_end_of(int epoch) const {
    return trial_.step_due(epoch).value_or(epoch * usual_steps_);
  }

  Mean train_epoch(int epoch) {
    model_.train();
    const std::int64_t steps_before = steps_by_end_of(epoch - 1);
    const std::int64_t steps = steps_by_end_of(epoch) - steps_before;
    const std::int64_t all_steps = steps_by_end_of(trial_.max_epochs());
    std::int64_t own_rows = 0;
    for (std::int64_t first = 0; first < steps; first += stretch_steps_) {
      const std::int64_t end = std::min(first + stretch_steps_, steps);
      std::vector<double> factors;
      for (std::int64_t step = steps_before + first; step < steps_before + end; ++step)
        factors.push_back(options_.schedule.factor_within(step, usual_steps_, all_steps));
      const auto rows =
          training_rows(epoch, first * batch_size_, std::min(end * batch_size_, epoch_rows_));
      own_rows += train_stretch({.rows = step_.feed().rows(rows),
                                 .rates = step_.optimizer().rates(factors),
                                 .begins_training = steps_before + first == 0});
    }
    return step_.loss().take(own_rows);
  }

  // Returns the number of rows that this rank took.
  std::int64_t train_stretch(const Stretch& stretch) {
    const auto& [rows, rates, begins_training] = stretch;
    const std::int64_t whole_batches = rows.size(0) / batch_size_;
    const std::int64_t first_replayed = begins_training ? 1 : 0;
    std::int64_t own_rows = 0;
    for (std::int64_t step = 0; step < rates.size(0);) {
      const std::int64_t done = step * batch_size_;
      if (graph_ && step == first_replayed && step < whole_batches &&
          graph_->run(rows.slice(0, done, whole_batches * batch_size_),
                      rates.slice(0, step, whole_batches))) {
        own_rows += whole_batches * batch_size_ - done;
        step = whole_batches;
        continue;
      }
      const std::int64_t batch = std::min(batch_size_, rows.size(0) - done);
      const auto [begin, end] = own_shard(batch);
      step_.run(rows.slice(0, done + begin, done + end), rates[step++],
                static_cast<double>(end - begin) / static_cast<double>(batch));
      own_rows += end - begin;
    }
    return own_rows;
  }

  std::vector<std::int64_t> training_rows(int epoch, std::int64_t begin, std::int64_t end) const {
    const std::int64_t size = step_.feed().size();
    if (options_.shuffle)
      return EpochOrder(size, epoch_rows_, trial_.seed(), epoch).rows(begin, end);
    std::vector<std::int64_t> rows;
    for (std::int64_t i = begin; i < end; ++i)
      rows.push_back(((epoch - 1) * epoch_rows_ + i) % size);
    return rows;
  }

  std::map<std::string, Mean> validate(const Feed& samples) {
    model_.eval();
    const at::NoGradGuard no_grad;
    std::map<std::string, Measure> measures = objective_.metrics;
    measures["loss"] = objective_.loss;
    std::map<std::string, DeviceSum> sums;
    for (const auto& [name, measure] : measures) sums.emplace(name, device_);
    std::vector<at::Tensor> own_outputs;
    std::vector<at::Tensor> own_targets;
    const auto [begin, end] = own_shard(samples.size());
    const std::int64_t batch_size =
        kValidationBatchFactor * shard(options_.batch_size, 0, trial_.world_size()).second;
    for (std::int64_t first = begin; first < end; first += batch_size) {
      const std::int64_t rows = std::min(batch_size, end - first);
      const Batch batch = samples.gather(samples.rows_from(first, rows));
      const at::Tensor outputs = objective_.forward(batch.inputs);
      for (const auto& [name, measure] : measures)
        sums.at(name).add(measure(outputs, batch.targets), rows);
      if (!objective_.overall) continue;
      own_outputs.push_back(outputs.reshape({rows, -1}).clone());
      own_targets.push_back(batch.targets.reshape({rows, -1}).clone());
    }
    std::map<std::string, Mean> metrics;
    for (auto& [name, sum] : sums) metrics["val_" + name] = sum.take(end - begin);
    metrics["val_loss"] = in_units(metrics["val_loss"]);
    if (!objective_.overall) return metrics;
    const at::Tensor outputs = join_shards(own_outputs, samples.size());
    const at::Tensor targets = join_shards(own_targets, samples.size());
    for (const auto& [name, value] : objective_.overall(outputs, targets))
      metrics["val_" + name] = known_to_all(value);
    return metrics;
  }

  // One matrix of `rows`, from the blocks of each rank's shard.
  at::Tensor join_shards(const std::vector<at::Tensor>& blocks, std::int64_t rows) {
    if (trial_.world_size() == 1) return at::cat(blocks).to(at::kCPU, at::kFloat);
    Group& group = step_.replica().group();
    // A rank whose shard is empty learns the width from rank 0, which never has such a one.
    const at::Tensor width =
        at::full({1}, blocks.empty() ? 0 : blocks[0].size(1), at::device(device_).dtype(at::kLong));
    group.broadcast(width);
    const at::Tensor all = at::zeros({rows, width.item<std::int64_t>()}, at::device(device_));
    const auto [begin, end] = own_shard(rows);
    if (!blocks.empty()) all.slice(0, begin, end).copy_(at::cat(blocks));
    group.sum(all);
    return all.cpu();
  }

  Mean in_units(const Mean& loss) const {
    return {loss.value * objective_.loss_unit, loss.samples};
  }

  // Only one rank's counts, so that taking the mean changes no digit.
  Mean known_to_all(double value) const { return {value, trial_.rank() == 0 ? 1 : 0}; }

  std::pair<std::int64_t, std::int64_t> own_shard(std::int64_t count) const {
    return shard(count, trial_.rank(), trial_.world_size());
  }

  Trial& trial_;
  torch::nn::Module& model_;
  const Objective& objective_;
  const FitOptions& options_;
  c10::Device device_;
  TrainingStep step_;
  std::int64_t epoch_rows_;
  std::int64_t batch_size_;
  std::int64_t usual_steps_;  // Of an epoch. In a sweep of steps, the last may have fewer.
  std::int64_t stretch_steps_;
  std::optional<StepGraph> graph_;
};

}  // namespace

double Schedule::factor(std::int64_t step, std::int64_t steps_per_epoch, int max_epochs) const {
  return factor_within(step, steps_per_epoch, max_epochs * steps_per_epoch);
}

double Schedule::factor_within(std::int64_t step, std::int64_t steps_per_epoch,
                               std::int64_t all_steps) const {
  const auto now = static_cast<double>(step);
  const auto epoch_steps = static_cast<double>(steps_per_epoch);
  const double warmup = warmup_epochs * epoch_steps;
  const double rise = now + 1 < warmup ? (now + 1) / warmup : 1;
  switch (kind) {
    case Kind::kCosine: {
      const double end = epochs ? *epochs * epoch_steps : static_cast<double>(all_steps);
      const double length = std::max(end - warmup, 1.0);
      const double progress = std::clamp((now - warmup) / length, 0.0, 1.0);
      return rise * std::lerp(final_factor, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
    }
    case Kind::kStep:
      return rise * std::pow(gamma, std::floor(now / (epoch_steps * step_size)));
    case Kind::kConstant:
      break;
  }
  return rise;
}

void fit(Trial& trial, torch::nn::Module& model, const Objective& objective, BatchSource& train,
         BatchSource& validation, const FitOptions& options) {
  if (options.batch_size < 1 || options.samples_per_epoch.value_or(1) < 1) {
    throw Error("rung::fit needs a batch_size and samples_per_epoch of 1 or more");
  }
  if (options.samples_per_epoch && trial.step_due(1)) {
    throw Error(
        "in a sweep of steps, report_every says how long to train between reports; remove "
        "samples_per_epoch");
  }
  if (train.size() == 0 || (options.validate && validation.size() == 0)) {
    throw Error("rung::fit needs samples of both kinds, but has {} to train and {} to validate",
                train.size(), validation.size());
  }
  const c10::Device device = options.device.value_or(trial.device());
  model.to(device);
  Fitter(trial, model, objective, train, options, device).run(Feed(validation, device));
}

}  // namespace rung
