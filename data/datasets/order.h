#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace rung {

// A seeded shuffle of 0 to size - 1 that is computed, not stored. Stored sweeps depend on its
// values: they must never change.
class Permutation {
 public:
  Permutation(std::int64_t size, std::uint64_t seed);

  std::int64_t operator[](std::int64_t position) const;

 private:
  std::uint64_t size_;
  int half_bits_;
  std::array<std::uint64_t, 6> round_keys_;
};

// The training rows of one epoch, in order. Epochs take their rows in turn from one shuffle after
// another, so short epochs see every row once before they see any twice.
class EpochOrder {
 public:
  // `epoch` counts from 1.
  EpochOrder(std::int64_t rows, std::int64_t samples_per_epoch, std::uint64_t seed,
             std::int64_t epoch)
      : rows_(rows), size_(samples_per_epoch), seed_(seed), start_((epoch - 1) * size_) {}

  std::int64_t size() const { return size_; }
  // The rows at positions `begin` to `end` - 1 of the epoch.
  std::vector<std::int64_t> rows(std::int64_t begin, std::int64_t end) const;

 private:
  std::int64_t rows_;
  std::int64_t size_;
  std::uint64_t seed_;
  std::int64_t start_;
};

}  // namespace rung
