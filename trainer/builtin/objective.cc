#include "trainer/builtin/objective.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/scalar_tensor.h>

namespace rung {
namespace {

LossAndGradient differentiate_cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                            double share) {
  const std::int64_t rows = logits.size(0);
  const std::int64_t classes = logits.size(1);
  const at::Tensor log_probabilities = logits.log_softmax(1);
  const at::Tensor gradient = log_probabilities.exp();
  const float* logs = log_probabilities.const_data_ptr<float>();
  const std::int64_t* label = labels.const_data_ptr<std::int64_t>();
  float* slopes = gradient.mutable_data_ptr<float>();
  const auto scale = static_cast<float>(share / static_cast<double>(rows));
  double loss = 0;
  for (std::int64_t row = 0; row < rows; ++row, logs += classes, slopes += classes) {
    // A mapped file can change after it was checked.
    TORCH_CHECK(label[row] >= 0 && label[row] < classes, "there is no class ", label[row]);
    loss -= logs[label[row]];
    slopes[label[row]] -= 1;
    for (std::int64_t i = 0; i < classes; ++i) slopes[i] *= scale;
  }
  return {at::scalar_tensor(loss / static_cast<double>(rows), at::kDouble), gradient};
}

}  // namespace

Measure loss_for(Task task) {
  return [task](const at::Tensor& outputs, const at::Tensor& targets) {
    if (task == Task::kClasses) return at::cross_entropy_loss(outputs, targets);
    if (task == Task::kBinary) return at::binary_cross_entropy_with_logits(outputs, targets);
    return at::mse_loss(outputs, targets);
  };
}

std::map<std::string, Measure> metrics_for(Task task) {
  if (task == Task::kRegression) return {};
  const auto accuracy = [task](const at::Tensor& logits, const at::Tensor& targets) {
    const at::Tensor right =
        task == Task::kClasses ? logits.argmax(1).eq(targets) : logits.gt(0).eq(targets.gt(0.5));
    return right.mean(at::kDouble);
  };
  return {{"accuracy", accuracy}};
}

LossAndGradient differentiate_loss(Task task, const at::Tensor& outputs, const at::Tensor& targets,
                                   double share) {
  if (task == Task::kClasses) return differentiate_cross_entropy(outputs, targets, share);
  const at::Tensor wanted = targets.view_as(outputs);
  const double scale = share / static_cast<double>(outputs.numel());
  return {loss_for(task)(outputs, wanted), task == Task::kBinary
                                               ? outputs.sigmoid().sub_(wanted).mul_(scale)
                                               : outputs.sub(wanted).mul_(2 * scale)};
}

}  // namespace rung
