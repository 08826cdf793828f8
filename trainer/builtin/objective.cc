#include "trainer/builtin/objective.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/l1_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>

#include "trainer/metrics/metrics.h"
#include "trainer/model/network.h"

namespace rung {
namespace {

// They take all the validation outputs at once, which an array's may be too many for.
bool has_overall_metrics(const Dataset& data) {
  constexpr std::int64_t kMostValues = 1 << 22;
  return !data.preprocessing.columns.empty() ||
         data.fold(0).validation.size() * data.preprocessing.output_size() <= kMostValues;
}

}  // namespace

Loss::Loss(const LossSettings& settings, const std::vector<float>& class_weights,
           c10::Device device)
    : kind_(settings.kind), delta_(settings.delta) {
  if (!class_weights.empty()) class_weights_ = at::tensor(class_weights, at::kFloat).to(device);
}

at::Tensor Loss::weights_of(const at::Tensor& targets) const {
  if (!class_weights_.defined()) return {};
  return targets * (class_weights_[1] - class_weights_[0]) + class_weights_[0];
}

at::Tensor Loss::operator()(const at::Tensor& outputs, const at::Tensor& targets) const {
  using enum LossSettings::Kind;
  switch (kind_) {
    case kCrossEntropy:
      if (!class_weights_.defined()) return at::cross_entropy_loss(outputs, targets);
      return at::cross_entropy_loss(outputs, targets, class_weights_, at::Reduction::None).mean();
    case kBce:
      return at::binary_cross_entropy_with_logits(outputs, targets, weights_of(targets));
    case kMae:
      return at::l1_loss(outputs, targets);
    case kHuber:
      return at::huber_loss(outputs, targets, at::Reduction::Mean, delta_);
    case kMse:
      break;
  }
  return at::mse_loss(outputs, targets);
}

Loss::WithGradient Loss::differentiate_cross_entropy(const at::Tensor& logits,
                                                     const at::Tensor& labels, double share) const {
  const std::int64_t rows = logits.size(0);
  const std::int64_t classes = logits.size(1);
  const at::Tensor log_probabilities = logits.log_softmax(1);
  const at::Tensor gradient = log_probabilities.exp();
  const float* logs = log_probabilities.const_data_ptr<float>();
  const std::int64_t* label = labels.const_data_ptr<std::int64_t>();
  const float* weights =
      class_weights_.defined() ? class_weights_.const_data_ptr<float>() : nullptr;
  float* slopes = gradient.mutable_data_ptr<float>();
  const auto scale = static_cast<float>(share / static_cast<double>(rows));
  double loss = 0;
  for (std::int64_t row = 0; row < rows; ++row, logs += classes, slopes += classes) {
    // A mapped file can change after it was checked.
    TORCH_CHECK(label[row] >= 0 && label[row] < classes, "there is no class ", label[row]);
    const float weight = weights == nullptr ? 1 : weights[label[row]];
    loss -= weight * logs[label[row]];
    slopes[label[row]] -= 1;
    for (std::int64_t i = 0; i < classes; ++i) slopes[i] *= weight * scale;
  }
  return {at::scalar_tensor(loss / static_cast<double>(rows), at::kDouble), gradient};
}

Loss::WithGradient Loss::differentiate(const at::Tensor& outputs, const at::Tensor& targets,
                                       double share) const {
  using enum LossSettings::Kind;
  if (kind_ == kCrossEntropy) return differentiate_cross_entropy(outputs, targets, share);
  const at::Tensor wanted = targets.view_as(outputs);
  const at::Tensor slopes = kind_ == kBce ? outputs.sigmoid().sub_(wanted) : outputs.sub(wanted);
  if (kind_ == kMae) slopes.sign_();
  if (kind_ == kHuber) slopes.clamp_(-delta_, delta_);
  if (class_weights_.defined()) slopes.mul_(weights_of(wanted));
  const double scale = share / static_cast<double>(outputs.numel());
  return {(*this)(outputs, wanted), slopes.mul_(kind_ == kMse ? 2 * scale : scale)};
}

std::vector<std::string> reported_metrics(const Dataset& data) {
  std::vector<std::string> names = {"train_loss"};
  if (data.fold(0).validation.size() > 0) {
    const Task task = data.preprocessing.task;
    names.emplace_back("val_loss");
    if (task != Task::kRegression) names.emplace_back("val_accuracy");
    for (const std::string& name : overall_metric_names(task)) {
      if (has_overall_metrics(data)) names.push_back("val_" + name);
    }
  }
  names.emplace_back("parameters");
  return names;
}

void add_validation_metrics(const Dataset& data, Objective& objective) {
  const Task task = data.preprocessing.task;
  if (task != Task::kRegression) {
    objective.metrics["accuracy"] = [task](const at::Tensor& logits, const at::Tensor& targets) {
      const at::Tensor right =
          task == Task::kClasses ? logits.argmax(1).eq(targets) : logits.gt(0).eq(targets.gt(0.5));
      return right.mean(at::kDouble);
    };
  }
  if (!has_overall_metrics(data)) return;
  objective.overall = [task, encoder = Encoder(data.preprocessing)](at::Tensor outputs,
                                                                    const at::Tensor& targets) {
    if (task == Task::kClasses) outputs = outputs.softmax(1);
    if (task == Task::kBinary) outputs = outputs.sigmoid();
    encoder.unscale_outputs(floats_in(outputs));
    encoder.unscale_outputs(floats_in(targets));
    return overall_metrics(task, outputs.size(1), floats_in(outputs), floats_in(targets));
  };
}

}  // namespace rung
