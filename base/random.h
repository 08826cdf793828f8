#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace rung {

// Derives an independent seed from a seed and a label. Stored sweeps depend on these values, and on
// those of Random: they must never change.
constexpr std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t label) {
  const auto scramble = [](std::uint64_t x) {  // The SplitMix64 finaliser.
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  };
  constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15;
  return scramble(scramble(seed + kGolden) + kGolden * (label + 1));
}

constexpr std::uint64_t mix_seed(std::uint64_t seed, std::string_view label) {
  for (const char c : label) seed = mix_seed(seed, static_cast<unsigned char>(c));
  return mix_seed(seed, label.size());
}

// A generator whose draws are the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t next() { return mix_seed(seed_, drawn_++); }

  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  // In [0, bound).
  std::uint64_t below(std::uint64_t bound) {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace rung
