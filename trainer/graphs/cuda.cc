#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>

#include <exception>
#include <map>
#include <memory>

#include "trainer/graphs/graphs.h"

namespace rung::graphs {
namespace {

// Calls `work` on another stream than the default one, which cannot be captured. It is always the
// same, since cuBLAS keeps a workspace for each. `finish` is called even if `work` throws.
void on_side_stream(c10::Device device, const std::function<void()>& work,
                    const std::function<void()>& finish) {
  static std::map<c10::DeviceIndex, c10::Stream> streams;
  const c10::DeviceGuard on_device(device);
  const auto stream =
      streams.try_emplace(c10::cuda::current_device(), c10::cuda::getStreamFromPool().unwrap());
  c10::cuda::device_synchronize();
  const c10::StreamGuard on_stream(stream.first->second);
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  finish();
  c10::cuda::device_synchronize();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

bool available(c10::Device device) { return device.is_cuda(); }

std::int64_t free_memory(c10::Device device) {
  const c10::DeviceGuard on_device(device);
  std::size_t free = 0;
  std::size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(free);
}

void rehearse(c10::Device device, const std::function<void()>& work) {
  c10::cuda::WarningState& state = c10::cuda::warning_state();
  const c10::cuda::SyncDebugMode usual = state.get_sync_debug_mode();
  on_side_stream(
      device,
      [&] {
        state.set_sync_debug_mode(c10::cuda::SyncDebugMode::L_ERROR);
        work();
      },
      [&] { state.set_sync_debug_mode(usual); });
}

std::function<void()> capture(c10::Device device, const std::function<void()>& work) {
  // Each graph has a pool of memory to itself, and only this frees those of earlier trials.
  c10::cuda::CUDACachingAllocator::emptyCache();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  on_side_stream(
      device,
      [&] {
        graph->capture_begin();
        work();
      },
      [&] { graph->capture_end(); });
  return [graph] { graph->replay(); };
}

}  // namespace rung::graphs
