#include "worker/ranks/resource_faults.h"

#include <gtest/gtest.h>

namespace rung {
namespace {

TEST(ResourceFaults, AreToldByWhatLibrariesSay) {
  const std::vector<std::pair<std::string, v1::ResourceFault>> cases = {
      {"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 23.75 GiB",
       v1::OUT_OF_GPU_MEMORY},
      {"torch.AcceleratorError: CUDA error: out of memory", v1::OUT_OF_GPU_MEMORY},
      {"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
       v1::OUT_OF_GPU_MEMORY},
      {"numpy._core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB",
       v1::OUT_OF_HOST_MEMORY},
      {"RuntimeError: CUDA error: device-side assert triggered", v1::GPU_FAULT},
      {"CUDA error: the MPS client has been terminated by the server", v1::GPU_FAULT},
      {"java.lang.OutOfMemoryError: Java heap space", v1::OUT_OF_HOST_MEMORY},
      {"ClientError: 429 RESOURCE_EXHAUSTED", v1::NO_RESOURCE_FAULT},
      {"ValueError: the batch is empty", v1::NO_RESOURCE_FAULT}};
  for (const auto& [text, resource_fault] : cases) {
    EXPECT_EQ(resource_fault_in(text, ""), resource_fault) << text;
    EXPECT_EQ(resource_fault_in("the script exited with status 1", text + "\nFor debugging, ...\n"),
              resource_fault)
        << text;
  }
}

TEST(ResourceFaults, LeaveOutWhatTheProgramHadDealtWith) {
  std::string log = "CUDA out of memory; trying half the batch\n";
  for (int step = 0; step < 20; ++step) log += "training\n";
  EXPECT_EQ(resource_fault_in("", log + "Traceback (most recent call last):\nKeyError: 'x'\n"),
            v1::NO_RESOURCE_FAULT);
  EXPECT_EQ(resource_fault_in("", "Traceback (most recent call last):\n" + log),
            v1::OUT_OF_GPU_MEMORY);
}

}  // namespace
}  // namespace rung
