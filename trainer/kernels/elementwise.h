#pragma once

#include <cstdint>
#include <span>

// Loops over a batch's values. At these sizes, LibTorch takes longer to be called than to compute.
// Each array is as long as the span, and overlaps no other.
namespace rung::elementwise {

// Writes 0 with the chance `p`, and otherwise 1 / (1 - p). The same seed gives the same mask on any
// processor.
void dropout_mask(std::uint64_t seed, double p, std::span<float> mask);

// Each also writes the function's derivative.
void relu(std::span<const float> inputs, float* outputs, float* slopes);
void silu(std::span<const float> inputs, float* outputs, float* slopes);

void multiply(std::span<const float> left, const float* right, float* products);
void scale(std::span<float> values, const float* factors);

// `matrix` has `rows` rows, each as long as `sums`.
void sum_rows(const float* matrix, std::int64_t rows, std::span<float> sums);

}  // namespace rung::elementwise
