#include "worker/ranks/resource_faults.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/memory.h"

namespace rung {
namespace {

constexpr std::array kGpuMemoryWords = {
    "CUDA out of memory", "CUDA error: out of memory", "CUDA_ERROR_OUT_OF_MEMORY",
    "cudaErrorMemoryAllocation", "_STATUS_ALLOC_FAILED", "torch.OutOfMemoryError",
    "cuda.memory.OutOfMemoryError", "Cuda failure 2 'out of memory'",
    "RESOURCE_EXHAUSTED: Out of memory", "by allocator GPU",
    // What cuBLAS and cuDNN say when there is no room for their handles.
    "CUBLAS_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_NOT_INITIALIZED",
    // Another process has a GPU that is in exclusive mode.
    "busy or unavailable"};
constexpr std::array kHostMemoryWords = {"MemoryError", "DefaultCPUAllocator", "std::bad_alloc",
                                         "Cannot allocate memory"};
constexpr std::array kGpuFaultWords = {"CUDA error",    "CUDA_ERROR_", "CUBLAS_STATUS_",
                                       "CUDNN_STATUS_", "cuDNN error", "[CUDA]"};
constexpr std::array kMpsRefusalWords = {"MPS client failed to connect", "MPS server is not ready",
                                         "MPS server and the MPS client failed"};
constexpr int kLastLines = 10;
// A PyTorch loader takes five to notice that one of its workers has died.
constexpr double kSecondsForKillToTell = 10;

bool has_any(std::string_view text, const auto& words) {
  return std::ranges::any_of(
      words, [text](const char* word) { return text.find(word) != std::string_view::npos; });
}

// What came before may tell of trouble that the program dealt with.
std::string_view account_of_failure(std::string_view log_tail) {
  std::size_t start = log_tail.size();
  for (int lines = 0; start > 0 && lines <= kLastLines;) lines += log_tail[--start] == '\n' ? 1 : 0;
  return log_tail.substr(std::min(start, log_tail.find("Traceback (most recent call last)")));
}

}  // namespace

v1::ResourceFault resource_fault_in(std::string_view error, std::string_view log_tail) {
  for (const std::string_view text : {error, account_of_failure(log_tail)}) {
    if (has_any(text, kGpuMemoryWords)) return v1::OUT_OF_GPU_MEMORY;
    if (has_any(text, kHostMemoryWords)) return v1::OUT_OF_HOST_MEMORY;
    if (has_any(text, kGpuFaultWords)) return v1::GPU_FAULT;
  }
  return shows_mps_refusal(log_tail) ? v1::GPU_FAULT : v1::NO_RESOURCE_FAULT;
}

bool shows_mps_refusal(std::string_view log_tail) { return has_any(log_tail, kMpsRefusalWords); }

KernelKills::KernelKills() : count_(out_of_memory_kills()) {}

void KernelKills::look(double now) {
  const std::int64_t count = out_of_memory_kills();
  if (std::exchange(count_, count) < count) latest_ = now;
}

bool KernelKills::explain_failure(double since, double now) {
  look(now);
  return latest_ >= std::max(since, now - kSecondsForKillToTell);
}

}  // namespace rung
