#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>

// CUDA graphs. The build picks the back end: cuda.cc, or none.cc where CUDA's headers are missing.
namespace rung::graphs {

// The rest may be called only for a device for which this is true.
bool available(c10::Device device);

// In bytes, and not counting what LibTorch holds in its cache.
std::int64_t free_memory(c10::Device device);

// Runs `work` where `capture` will record it, which libraries need in order to set themselves up.
// Throws if it waits for the device, which no graph can.
void rehearse(c10::Device device, const std::function<void()>& work);

// Records the kernels that `work` launches, and returns a function that launches them again, on the
// same memory and with fresh random numbers. Recording may or may not run them.
std::function<void()> capture(c10::Device device, const std::function<void()>& work);

}  // namespace rung::graphs
