#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What nvidia-smi tells of this host's GPUs. Amounts are in bytes.

namespace rung {

struct Gpu {
  std::string name;  // As CUDA_VISIBLE_DEVICES takes it: a number, wherever one is sure to do.
  std::string uuid;  // Empty if it is not known which of nvidia-smi's GPUs this is.
  std::string model;
  std::int64_t memory = 0;  // Without the driver's own part; 0 if not known.
  std::int64_t free_memory = 0;
  bool is_exclusive = false;  // It takes one process at a time.
  bool is_slice = false;      // Of a GPU that MIG has divided.
};

struct VisibleGpus {
  std::vector<Gpu> gpus;
  bool in_bus_order = false;  // Their numbers hold under CUDA_DEVICE_ORDER=PCI_BUS_ID.
  std::string fault;          // What nvidia-smi said, if it failed.
};

// The GPUs that this process may use. In a Slurm job CUDA_VISIBLE_DEVICES is the allocation, so
// without it there are none. Runs nvidia-smi, if there is one.
VisibleGpus visible_gpus();

struct GpuUse {
  // Over all GPUs. In a container the ids may be the host's, or there may be none.
  std::map<pid_t, std::int64_t> processes;
  std::map<std::string, std::int64_t> free_memory;  // By UUID.
  std::map<std::string, int> busy_percent;          // Of the last moment, in which any kernel ran.
};

// Takes some tens of milliseconds. Nothing if nvidia-smi fails.
std::optional<GpuUse> query_gpu_use();

}  // namespace rung
