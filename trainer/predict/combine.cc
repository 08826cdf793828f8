#include "trainer/predict/combine.h"

#include <algorithm>
#include <cmath>

namespace rung {

bool predicts_class(Task task, std::int64_t outputs) {
  return task == Task::kClasses || (task == Task::kBinary && outputs == 1);
}

std::int64_t likeliest_class(Task task, std::span<const float> outputs) {
  if (task == Task::kBinary) return outputs[0] > 0.5F ? 1 : 0;
  return std::ranges::max_element(outputs) - outputs.begin();
}

void combine_members(Task task, std::int64_t outputs, Prediction& prediction) {
  auto& [rows, mean, spread, members, classes] = prediction;
  const std::size_t size = rows * outputs;
  mean.assign(size, 0);
  spread.assign(size, 0);
  classes.clear();
  if (size == 0) return;

  const std::size_t count = members.size() / size;
  for (std::size_t at = 0; at < members.size(); at += size) {
    for (std::size_t i = 0; i < size; ++i) mean[i] += members[at + i];
  }
  for (float& sum : mean) sum /= static_cast<float>(count);
  for (std::size_t at = 0; at < members.size(); at += size) {
    for (std::size_t i = 0; i < size; ++i) {
      const float distance = members[at + i] - mean[i];
      spread[i] += distance * distance;
    }
  }
  for (float& sum : spread) sum = std::sqrt(sum / static_cast<float>(count));

  if (!predicts_class(task, outputs)) return;
  for (std::int64_t row = 0; row < rows; ++row) {
    classes.push_back(likeliest_class(task, std::span(mean).subspan(row * outputs, outputs)));
  }
}

}  // namespace rung
