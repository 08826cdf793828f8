#include "rung/fit.h"

#include <ATen/autocast_mode.h>
#include <torch/nn/module.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/errors.h"
#include "trainer/data/order.h"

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
      std::map<std::string, Mean> metrics = validate(validation);
      metrics["train_loss"] = train_loss;
      trial_.report(metrics);
    }
  }

 private:
  Mean train_epoch(BatchSource& samples, int epoch) {
    model_.train();
    const std::int64_t count = options_.samples_per_epoch.value_or(samples.size());
    const std::int64_t steps = (count - 1) / options_.batch_size + 1;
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
      optimizer_.step(
          options_.schedule.factor((epoch - 1) * steps + step, steps, trial_.max_epochs()));
    }
    return loss.result();
  }

  std::vector<std::int64_t> training_rows(std::int64_t size, int epoch, std::int64_t begin,
                                          std::int64_t end) const {
    const std::int64_t count = options_.samples_per_epoch.value_or(size);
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
    replica_.broadcast_buffers();
    model_.eval();
    const at::NoGradGuard no_grad;
    std::map<std::string, Measure> measures = objective_.metrics;
    measures["loss"] = objective_.loss;
    std::map<std::string, RunningMean> means;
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
    }
    std::map<std::string, Mean> metrics;
    for (const auto& [name, measure] : measures) metrics["val_" + name] = means[name].result();
    return metrics;
  }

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
  const auto now = static_cast<double>(step);
  const auto epoch_steps = static_cast<double>(steps_per_epoch);
  const double warmup = warmup_epochs * epoch_steps;
  const double rise = now + 1 < warmup ? (now + 1) / warmup : 1;
  switch (kind) {
    case Kind::kCosine: {
      const double length = std::max(epochs.value_or(max_epochs) * epoch_steps - warmup, 1.0);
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
  if (train.size() == 0 || validation.size() == 0) {
    throw Error("rung::fit needs samples of both kinds, but has {} to train and {} to validate",
                train.size(), validation.size());
  }
  const c10::Device device = options.device.value_or(trial.device());
  model.to(device);
  Fitter(trial, model, objective, options, device).run(train, validation);
}

}  // namespace rung
