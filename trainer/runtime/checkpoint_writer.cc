#include "trainer/runtime/checkpoint_writer.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <utility>

#include "base/memory.h"

namespace rung {
namespace {

// Below this a write takes some milliseconds, which a thread and a copy would not win back.
constexpr std::int64_t kLarge = 32 << 20;

bool are_alike(const NamedTensors& first, const NamedTensors& second) {
  return std::ranges::equal(first, second, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.sizes() == other.second.sizes() &&
           one.second.dtype() == other.second.dtype();
  });
}

// A GPU copies to pinned memory many times faster.
NamedTensors room_on_host_for(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors)
    tensor = at::empty(tensor.sizes(), at::dtype(tensor.dtype()).pinned_memory(tensor.is_cuda()));
  return tensors;
}

}  // namespace

void CheckpointWriter::save(const NamedTensors& tensors, const Path& file) {
  join();
  if (failure_) std::rethrow_exception(failure_);
  std::int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.numel() * tensor.element_size();
  if (!may_defer_ || bytes < kLarge) return save_tensors(tensors, file);

  NamedTensors& copy = copies_[file.filename()];
  if (!are_alike(copy, tensors)) {
    copy.clear();
    // Pinned memory is taken in powers of two, and other trials need room too.
    if (4 * bytes > host_memory().free) return save_tensors(tensors, file);
    copy = room_on_host_for(tensors);
  }
  for (std::size_t i = 0; i < copy.size(); ++i) copy[i].second.copy_(tensors[i].second.detach());
  deferred_.push_back(file);
}

bool CheckpointWriter::start(int epoch) {
  if (deferred_.empty()) return false;
  thread_ = std::thread([this, epoch, files = std::exchange(deferred_, {})] {
    Json outcome = {{"type", "written"}, {"epoch", epoch}};
    try {
      for (const Path& file : files) save_tensors(copies_.at(file.filename()), file);
    } catch (const std::exception& error) {
      // Said from here, since the main thread may be waiting for a decision on these files.
      failure_ = std::current_exception();
      outcome = failure_message(error);
    }
    try {
      channel_.send(outcome);
    } catch (const WorkerGone&) {
      failure_ = std::current_exception();
    }
  });
  return true;
}

void CheckpointWriter::join() {
  if (thread_.joinable()) thread_.join();
}

}  // namespace rung
