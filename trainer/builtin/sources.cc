#include "trainer/builtin/sources.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <numeric>

#include "trainer/graphs/graphs.h"
#include "trainer/model/plan.h"

namespace rung {
namespace {

// Each rank has its own copy, where they would all share the pages of a mapped file.
constexpr std::int64_t kRoomOnHost = 64 << 20;

std::int64_t bytes_per_row(const Preprocessing& layout) {
  return plan::element_count(layout.input_shape) * (layout.integer_inputs ? 8 : 4) +
         plan::element_count(layout.target_shape) * (layout.task == Task::kClasses ? 8 : 4);
}

at::Tensor allocate(std::int64_t rows, plan::Sizes shape, at::TensorOptions options) {
  shape.insert(shape.begin(), rows);
  return at::empty(shape, options);
}

Batch allocate_batch(std::int64_t rows, const Preprocessing& layout, c10::Device device) {
  const auto of = [&](bool integers) {
    return at::device(device).dtype(integers ? at::kLong : at::kFloat);
  };
  return {allocate(rows, layout.input_shape, of(layout.integer_inputs)),
          allocate(rows, layout.target_shape, of(layout.task == Task::kClasses))};
}

// Gathers rows straight into the batch's tensors.
class FileSource : public BatchSource {
 public:
  FileSource(const Subset& samples, const Preprocessing& layout)
      : samples_(samples), layout_(layout) {}

  std::int64_t size() const override { return samples_.size(); }

  Batch gather(std::span<const std::int64_t> rows) override {
    Batch batch = allocate_batch(std::ssize(rows), layout_, at::kCPU);
    if (layout_.integer_inputs) {
      samples_.gather_inputs(rows, batch.inputs.mutable_data_ptr<std::int64_t>());
    } else {
      samples_.gather_inputs(rows, batch.inputs.mutable_data_ptr<float>());
    }
    if (layout_.task == Task::kClasses) {
      samples_.gather_targets(rows, batch.targets.mutable_data_ptr<std::int64_t>());
    } else {
      samples_.gather_targets(rows, batch.targets.mutable_data_ptr<float>());
    }
    return batch;
  }

 private:
  const Subset& samples_;
  const Preprocessing& layout_;
};

// Piece by piece, so that the host never holds them all.
std::unique_ptr<BatchSource> copied_to(c10::Device device, FileSource source,
                                       const Preprocessing& layout) {
  const Batch all = allocate_batch(source.size(), layout, device);
  const std::int64_t piece = std::max<std::int64_t>((4 << 20) / bytes_per_row(layout), 1);
  for (std::int64_t first = 0; first < source.size(); first += piece) {
    std::vector<std::int64_t> rows(std::min(piece, source.size() - first));
    std::iota(rows.begin(), rows.end(), first);
    const Batch batch = source.gather(rows);
    all.inputs.narrow(0, first, std::ssize(rows)).copy_(batch.inputs);
    all.targets.narrow(0, first, std::ssize(rows)).copy_(batch.targets);
  }
  return std::make_unique<TensorSource>(all.inputs, all.targets);
}

}  // namespace

Sources sources_for(const Dataset& data, const Dataset::Fold& fold, c10::Device device) {
  const Preprocessing& layout = data.preprocessing;
  // Most of a GPU is left to the model, and to other trials.
  const std::int64_t room =
      graphs::available(device) ? graphs::free_memory(device) / 4 : kRoomOnHost;
  const std::int64_t rows = std::ssize(data.folds) * (fold.train.size() + fold.validation.size());
  const auto source_of = [&](const Subset& samples) -> std::unique_ptr<BatchSource> {
    if (rows > room / bytes_per_row(layout)) return std::make_unique<FileSource>(samples, layout);
    return copied_to(device, FileSource(samples, layout), layout);
  };
  return {source_of(fold.train), source_of(fold.validation)};
}

}  // namespace rung
