#include "trainer/runtime/feed.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

namespace rung {

bool Feed::is_on_device() const {
  if (whole_ == nullptr) return false;
  const c10::Device home = whole_->inputs.device();
  return device_.has_index() ? home == device_ : home.type() == device_.type();
}

at::Tensor Feed::rows(const std::vector<std::int64_t>& numbers) const {
  return at::tensor(numbers, at::kLong).to(place_of_rows());
}

at::Tensor Feed::rows_from(std::int64_t first, std::int64_t count) const {
  return at::arange(first, first + count, at::device(place_of_rows()).dtype(at::kLong));
}

Batch Feed::gather(const at::Tensor& rows) const {
  const Batch batch = whole_ == nullptr ? source_.gather({rows.const_data_ptr<std::int64_t>(),
                                                          static_cast<std::size_t>(rows.numel())})
                                        : Batch{whole_->inputs.index_select(0, rows),
                                                whole_->targets.index_select(0, rows)};
  return is_on_device() ? batch : Batch{batch.inputs.to(device_), batch.targets.to(device_)};
}

}  // namespace rung
