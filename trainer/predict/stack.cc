#include "trainer/predict/stack.h"

#include <ATen/Parallel.h>

#include <algorithm>

namespace rung {
namespace {

// On a CPU, a block goes through every layer while its activations are in the second-level cache.
// A GPU wants as much at once as its memory surely holds.
std::int64_t samples_per_block(const TrainedModel& model, c10::Device device) {
  constexpr std::int64_t kCachedValues = 1 << 15;
  constexpr std::int64_t kDeviceValues = 1 << 26;
  constexpr std::int64_t kFewestSamples = 32;  // With fewer, fetching the weights dominates.
  std::int64_t widest = 1;
  for (const TrainedLayer& layer : model.layers) {
    if (!layer.tensors.empty()) widest = std::max(widest, plan::element_count(layer.output));
  }
  const std::int64_t values =
      device.is_cpu() ? kCachedValues * at::get_num_threads() : kDeviceValues;
  return std::max(kFewestSamples, values / widest);
}

}  // namespace

Stack::Stack(std::span<const TrainedModel> models, std::vector<std::int64_t> places, Task task,
             c10::Device device)
    : layers_(stack_layers(models, device)),
      places_(std::move(places)),
      task_(task),
      outputs_(plan::element_count(models.front().layers.back().output)),
      block_samples_(samples_per_block(models.front(), device)) {}

at::Tensor Stack::run_block(at::Tensor x, MemberRange members) const {
  for (const StackedLayer& layer : layers_) x = layer(x, members);
  if (task_ == Task::kClasses) x = x.flatten(2).softmax(2);
  if (task_ == Task::kBinary) x = x.sigmoid();
  return x.cpu().contiguous();
}

void Stack::run(const at::Tensor& inputs, float* out) const {
  const std::int64_t rows = inputs.size(1);
  const std::int64_t size = std::ssize(places_);
  // Rows fill a block first, so that each weight that is fetched is used as often as possible.
  const std::int64_t block_rows = std::min(rows, block_samples_);
  const std::int64_t block_members = block_samples_ / block_rows;
  for (std::int64_t first = 0; first < size; first += block_members) {
    const MemberRange members{first, std::min(block_members, size - first)};
    for (std::int64_t row = 0; row < rows; row += block_rows) {
      const std::int64_t count = std::min(block_rows, rows - row);
      const at::Tensor block =
          run_block(count == rows ? inputs : inputs.narrow(1, row, count), members);
      const float* values = block.const_data_ptr<float>();
      for (std::int64_t i = 0; i < members.count; ++i) {
        std::copy_n(values + i * count * outputs_, count * outputs_,
                    out + (places_[first + i] * rows + row) * outputs_);
      }
    }
  }
}

}  // namespace rung
