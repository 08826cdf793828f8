#include "data/datasets/subset.h"

#include <algorithm>

namespace rung {

Subset::Subset(const Preprocessing& preprocessing)
    : encoder_(std::make_shared<const Encoder>(preprocessing)),
      input_size_(values_in(preprocessing.input_shape)) {}

Subset& Subset::add(const Samples& samples, const RowSelection& selection) {
  if (selection.count > 0) parts_.push_back({samples, selection, size_});
  size_ += selection.count;
  return *this;
}

template <typename Visit>
void Subset::for_each_run(std::span<const std::int64_t> rows, const Visit& visit) const {
  std::vector<std::int64_t> found;
  found.reserve(rows.size());
  for (auto row = rows.begin(); row != rows.end(); found.clear()) {
    const Part& part = *std::prev(std::ranges::upper_bound(parts_, *row, {}, &Part::start));
    do {
      found.push_back(part.selection[*row - part.start]);
      ++row;
    } while (row != rows.end() && *row >= part.start && *row < part.start + part.selection.count);
    visit(part.samples, found);
  }
}

template <typename T>
void Subset::gather_inputs(std::span<const std::int64_t> rows, T* out) const {
  for_each_run(rows, [&](const Samples& samples, std::span<const std::int64_t> found) {
    T* const first = std::exchange(out, out + found.size() * input_size_);
    if constexpr (std::is_same_v<T, float>) {
      if (samples.are_raw) {
        std::vector<double> raw(found.size() * samples.inputs.row_size());
        samples.inputs.gather(found, raw.data());
        return encoder_->encode<double>(raw, first);
      }
    }
    samples.inputs.gather(found, first);
  });
}

template <typename T>
void Subset::gather_targets(std::span<const std::int64_t> rows, T* out) const {
  for_each_run(rows, [&](const Samples& samples, std::span<const std::int64_t> found) {
    const std::size_t count = found.size() * samples.targets.row_size();
    samples.targets.gather(found, out);
    if constexpr (std::is_same_v<T, float>) encoder_->scale_targets({out, count});
    out += count;
  });
}

template void Subset::gather_inputs(std::span<const std::int64_t>, float*) const;
template void Subset::gather_inputs(std::span<const std::int64_t>, std::int64_t*) const;
template void Subset::gather_targets(std::span<const std::int64_t>, float*) const;
template void Subset::gather_targets(std::span<const std::int64_t>, std::int64_t*) const;

}  // namespace rung
