#include "trainer/kernels/elementwise.h"

#include <algorithm>
#include <bit>

#include "trainer/kernels/for_each_cpu.h"

namespace rung::elementwise {
namespace {

// A bijection in which each bit of the result depends on every bit given.
[[gnu::always_inline]] inline std::uint32_t scramble(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
  return bits ^ (bits >> 16);
}

// To within 3e-7 of the result, for x from -87 to 87. The compiler cannot vectorise std::exp.
[[gnu::always_inline]] inline float exponential(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  constexpr float kLog2High = 0x1.62ep-1F;
  constexpr float kLog2Low = 0x1.0bfbe8p-15F;
  const float shifted = x * 1.44269504F + kRounder;
  const float twos = shifted - kRounder;
  const float rest = x - twos * kLog2High - twos * kLog2Low;
  float series = 1.F / 720;
  for (const float term : {1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F})
    series = series * rest + term;
  return series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
}

}  // namespace

RUNG_FOR_EACH_CPU void dropout_mask(std::uint64_t seed, double p, std::span<float> mask) {
  if (p >= 1) return std::fill(mask.begin(), mask.end(), 0.F);
  const auto threshold = static_cast<std::uint32_t>(p * 0x1p32);
  const auto kept = static_cast<float>(1 / (1 - p));
  // Each seed walks the 32-bit numbers from its own start, and at its own odd stride.
  auto place = static_cast<std::uint32_t>(seed);
  const auto stride = static_cast<std::uint32_t>(seed >> 32) | 1U;
  for (float& value : mask) {
    value = scramble(place) < threshold ? 0 : kept;
    place += stride;
  }
}

RUNG_FOR_EACH_CPU void relu(std::span<const float> inputs, float* __restrict outputs,
                            float* __restrict slopes) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_off = inputs[i] <= 0;  // This way round, NaN stays NaN.
    outputs[i] = is_off ? 0 : inputs[i];
    slopes[i] = is_off ? 0 : 1;
  }
}

RUNG_FOR_EACH_CPU void silu(std::span<const float> inputs, float* __restrict outputs,
                            float* __restrict slopes) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const float x = inputs[i];
    const float gate = 1 / (1 + exponential(std::clamp(-x, -87.F, 87.F)));
    outputs[i] = x * gate;
    slopes[i] = gate * (1 + x * (1 - gate));
  }
}

RUNG_FOR_EACH_CPU void multiply(std::span<const float> left, const float* right,
                                float* __restrict products) {
  for (std::size_t i = 0; i < left.size(); ++i) products[i] = left[i] * right[i];
}

RUNG_FOR_EACH_CPU void scale(std::span<float> values, const float* __restrict factors) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors[i];
}

RUNG_FOR_EACH_CPU void sum_rows(const float* __restrict matrix, std::int64_t rows,
                                std::span<float> sums) {
  std::fill(sums.begin(), sums.end(), 0.F);
  for (std::int64_t row = 0; row < rows; ++row, matrix += sums.size()) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += matrix[i];
  }
}

}  // namespace rung::elementwise
