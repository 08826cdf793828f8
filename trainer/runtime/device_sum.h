#pragma once

#include <ATen/ops/zeros.h>

#include "rung/trial.h"

namespace rung {

// A sum over samples. It stays on the device until it is read, so that a GPU is not waited for.
class DeviceSum {
 public:
  explicit DeviceSum(c10::Device device)
      : sum_(at::zeros({}, at::device(device).dtype(at::kDouble))) {}

  void add(const at::Tensor& mean, std::int64_t samples) {
    const at::NoGradGuard no_grad;
    sum_.add_(mean.dim() == 0 ? mean : mean.squeeze(), samples);
  }

  // The mean over so many samples. The sum then begins again.
  Mean take(std::int64_t samples) {
    const double sum = sum_.item<double>();
    sum_.zero_();
    return {samples == 0 ? 0 : sum / static_cast<double>(samples), samples};
  }

  const at::Tensor& tensor() const { return sum_; }

 private:
  at::Tensor sum_;
};

}  // namespace rung
