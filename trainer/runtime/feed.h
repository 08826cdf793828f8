#pragma once

#include <vector>

#include "rung/batches.h"

namespace rung {

// Brings a source's rows to the device that trains.
class Feed {
 public:
  // The source must outlive this.
  Feed(BatchSource& source, c10::Device device)
      : source_(source), whole_(source.whole()), device_(device) {}

  std::int64_t size() const { return source_.size(); }
  // Whether the host has no part in making a batch.
  bool is_on_device() const;

  // The numbers of some rows, in the place where `gather` wants them.
  at::Tensor rows(const std::vector<std::int64_t>& numbers) const;
  at::Tensor rows_from(std::int64_t first, std::int64_t count) const;
  Batch gather(const at::Tensor& rows) const;

 private:
  c10::Device place_of_rows() const {
    return whole_ == nullptr ? at::kCPU : whole_->inputs.device();
  }

  BatchSource& source_;
  const Batch* whole_;
  c10::Device device_;
};

}  // namespace rung
