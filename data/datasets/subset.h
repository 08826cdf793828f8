#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/datasets/array.h"
#include "data/datasets/encoder.h"
#include "data/datasets/split.h"

namespace rung {

// All the rows of one table, or of one pair of arrays.
struct Samples {
  Array inputs;
  Array targets;
  // The inputs are raw values. They are encoded batch by batch, since that makes them much wider.
  bool are_raw = false;
};

// A training or validation set, ready for the model. Cheap to copy, and safe to share by threads.
class Subset {
 public:
  Subset() = default;
  explicit Subset(const Preprocessing& preprocessing);

  // Adds rows at the end.
  Subset& add(const Samples& samples, const RowSelection& selection);

  std::int64_t size() const { return size_; }

  // Each writes the values of `rows`, which count from 0 within this set, end to end into `out`.
  // T is float or std::int64_t.
  template <typename T>
  void gather_inputs(std::span<const std::int64_t> rows, T* out) const;
  template <typename T>
  void gather_targets(std::span<const std::int64_t> rows, T* out) const;

 private:
  struct Part {
    Samples samples;
    RowSelection selection;
    std::int64_t start;  // The number of its first row within the set.
  };

  // Calls visit(samples, their rows) for each run of `rows` that lies in one part.
  template <typename Visit>
  void for_each_run(std::span<const std::int64_t> rows, const Visit& visit) const;

  std::shared_ptr<const Encoder> encoder_;
  std::int64_t input_size_ = 0;
  std::vector<Part> parts_;
  std::int64_t size_ = 0;
};

}  // namespace rung
