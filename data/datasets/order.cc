#include "data/datasets/order.h"

#include <algorithm>
#include <bit>

#include "base/random.h"

namespace rung {

Permutation::Permutation(std::int64_t size, std::uint64_t seed)
    : size_(size),
      // Halves of fewer bits have too few round functions to shuffle evenly.
      half_bits_(std::max(4, static_cast<int>(std::bit_width(size_ - 1) + 1) / 2)) {
  Random random(seed);
  for (std::uint64_t& key : round_keys_) key = random.next();
}

// A Feistel network permutes the numbers below a power of four. Applying it until the result is in
// range permutes the range.
std::int64_t Permutation::operator[](std::int64_t position) const {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  std::uint64_t value = position;
  do {
    std::uint64_t left = value >> half_bits_;
    std::uint64_t right = value - (left << half_bits_);
    for (const std::uint64_t key : round_keys_) {
      const std::uint64_t spread = (right + key) * kOdd;
      left ^= ((spread ^ (spread >> 32)) * kOdd) >> (64 - half_bits_);
      std::swap(left, right);
    }
    value = left << half_bits_ | right;
  } while (value >= size_);
  return static_cast<std::int64_t>(value);
}

std::vector<std::int64_t> EpochOrder::rows(std::int64_t begin, std::int64_t end) const {
  std::vector<std::int64_t> rows;
  rows.reserve(std::max<std::int64_t>(end - begin, 0));
  for (std::int64_t at = start_ + begin; at < start_ + end;) {
    const std::int64_t pass = at / rows_;
    const Permutation shuffle(rows_, mix_seed(mix_seed(seed_, "order"), pass));
    const std::int64_t stop = std::min(start_ + end, (pass + 1) * rows_);
    for (; at < stop; ++at) rows.push_back(shuffle[at - pass * rows_]);
  }
  return rows;
}

}  // namespace rung
