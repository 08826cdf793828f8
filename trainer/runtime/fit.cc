#include "rung/fit.h"

#include <ATen/autocast_mode.h>
#include <torch/nn/module.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/errors.h"
#include "data/datasets/order.h"

namespace rung {
namespace {

// Without gradients, a batch this many times larger takes about the same memory.
constexpr std::int64_t kValidationBatchFactor = 4;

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

// Stays on the device until it is read, so that a GPU is not waited for at each step.
class RunningMean {
 public:
  void add(const at::Tensor& mean, std::int64_t samples) {
    if (!sum_.defined()) sum_ = at::zeros({}, mean.options().dtype(at::kDouble));
    sum_.add_(mean.detach().squeeze(), samples);
    samples_ += samples;
  }

  Mean result() const {
    return {samples_ == 0 ? 0 : sum_.item<double>() / static_cast<double>(samples_), samples_};
  }

 private:
  at::Tensor sum_;
  std::int64_t samples_ = 0;
};

class Fitter {
 public:
  Fitter(Trial& trial, torch::nn::Module& model, const Objective& objective,
         const FitOptions& options, c10::Device device)
      : trial_(trial),
        model_(model),
        objective_(objective),
        options_(options),
        device_(device),
        replica_(trial.group(device, options.transport), model),
        optimizer_(replica_, options.optimizer, options.clip_grad_norm) {}

  void run(BatchSource& train, BatchSource& validation) {
    for (const int epoch : trial_.epochs(model_, {{"optimizer", optimizer_}})) {
      const Mean train_loss = train_epoch(train, epoch);
      replica_.broadcast_buffers();
      std::map<std::string, Mean> metrics;
      if (options_.validate) metrics = validate(validation);
      metrics["train_loss"] = in_units(train_loss);
      for (const auto& [name, value] : objective_.constants) metrics[name] = known_to_all(value);
      trial_.report(metrics);
      if (epoch == options_.stop_epoch) break;
    }
  }

 private:
  Mean train_epoch(BatchSource& samples, int epoch) {
    model_.train();
    const std::int64_t count = samples_per_epoch(samples.size());
    const std::int64_t usual_steps = (count - 1) / options_.batch_size + 1;
    const std::int64_t steps_before =
        trial_.step_due(epoch - 1).value_or((epoch - 1) * usual_steps);
    const std::int64_t steps = trial_.step_due(epoch).value_or(epoch * usual_steps) - steps_before;
    const std::int64_t all_steps =
        trial_.step_due(trial_.max_epochs()).value_or(trial_.max_epochs() * usual_steps);
    RunningMean loss;
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t done = step * options_.batch_size;
      const std::int64_t whole = std::min(options_.batch_size, count - done);
      const auto [begin, end] = own_shard(whole);
      replica_.broadcast_buffers();
      if (begin == end) {
        replica_.backward({}, 0);
      } else {
        const auto rows = training_rows(samples.size(), epoch, done + begin, done + end);
        const double share = static_cast<double>(end - begin) / static_cast<double>(whole);
        loss.add(backward(gather(samples, rows), share), end - begin);
      }
      optimizer_.step(options_.schedule.factor_within(steps_before + step, usual_steps, all_steps));
    }
    return loss.result();
  }

  std::int64_t samples_per_epoch(std::int64_t size) const {
    const auto steps = trial_.step_due(1);
    return steps ? *steps * options_.batch_size : options_.samples_per_epoch.value_or(size);
  }

  std::vector<std::int64_t> training_rows(std::int64_t size, int epoch, std::int64_t begin,
                                          std::int64_t end) const {
    const std::int64_t count = samples_per_epoch(size);
    if (options_.shuffle) return EpochOrder(size, count, trial_.seed(), epoch).rows(begin, end);
    std::vector<std::int64_t> rows;
    for (std::int64_t i = begin; i < end; ++i) rows.push_back(((epoch - 1) * count + i) % size);
    return rows;
  }

  at::Tensor backward(const Batch& batch, double share) {
    if (objective_.backward) return objective_.backward(batch, share);
    std::optional<Bfloat16Autocast> autocast;
    if (options_.precision == Precision::kBfloat16) autocast.emplace(device_.type());
    at::Tensor loss = objective_.loss(objective_.forward(batch.inputs), batch.targets);
    autocast.reset();
    replica_.backward(loss, share);
    return loss;
  }

  std::map<std::string, Mean> validate(BatchSource& samples) {
    model_.eval();
    const at::NoGradGuard no_grad;
    std::map<std::string, Measure> measures = objective_.metrics;
    measures["loss"] = objective_.loss;
    std::map<std::string, RunningMean> means;
    std::vector<at::Tensor> own_outputs;
    std::vector<at::Tensor> own_targets;
    const auto [begin, end] = own_shard(samples.size());
    const std::int64_t batch_size =
        kValidationBatchFactor * shard(options_.batch_size, 0, trial_.world_size()).second;
    for (std::int64_t first = begin; first < end; first += batch_size) {
      std::vector<std::int64_t> rows(std::min(batch_size, end - first));
      std::iota(rows.begin(), rows.end(), first);
      const Batch batch = gather(samples, rows);
      const at::Tensor outputs = objective_.forward(batch.inputs);
      for (const auto& [name, measure] : measures) {
        means[name].add(measure(outputs, batch.targets), std::ssize(rows));
      }
      if (!objective_.overall) continue;
      own_outputs.push_back(outputs.reshape({std::ssize(rows), -1}).clone());
      own_targets.push_back(batch.targets.reshape({std::ssize(rows), -1}).clone());
    }
    std::map<std::string, Mean> metrics;
    for (const auto& [name, measure] : measures) metrics["val_" + name] = means[name].result();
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
    // A rank whose shard is empty learns the width from rank 0, which never has such a one.
    const at::Tensor width =
        at::full({1}, blocks.empty() ? 0 : blocks[0].size(1), at::device(device_).dtype(at::kLong));
    if (trial_.world_size() > 1) replica_.group().broadcast(width);
    const at::Tensor all = at::zeros({rows, width.item<std::int64_t>()}, at::device(device_));
    const auto [begin, end] = own_shard(rows);
    if (!blocks.empty()) all.slice(0, begin, end).copy_(at::cat(blocks));
    if (trial_.world_size() > 1) replica_.group().sum(all);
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

  Batch gather(BatchSource& samples, std::span<const std::int64_t> rows) const {
    const Batch batch = samples.gather(rows);
    return {batch.inputs.to(device_), batch.targets.to(device_)};
  }

  Trial& trial_;
  torch::nn::Module& model_;
  const Objective& objective_;
  const FitOptions& options_;
  c10::Device device_;
  DataParallel replica_;
  Optimizer optimizer_;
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
  Fitter(trial, model, objective, options, device).run(train, validation);
}

}  // namespace rung
