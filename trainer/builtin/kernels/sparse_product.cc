#include "trainer/builtin/kernels/sparse_product.h"

#include <algorithm>
#include <memory>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace rung {

#ifdef __x86_64__
namespace {

// Eight sums in flight keep both multiply-add units busy.
constexpr int kVectors = 8;
constexpr int kLanes = 8;
constexpr std::int64_t kTileColumns = kVectors * kLanes;
// Beyond this, a tile is far larger than the first-level cache.
constexpr std::int64_t kMostRows = 256;
// Below this, listing the nonzeros takes longer than skipping the zeros saves.
constexpr std::int64_t kFewestColumns = 4 * kTileColumns;

// The fraction of nonzeros up to which this wins. BLAS has wider vectors where there is AVX-512.
double break_even_density() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return -1;
  return __builtin_cpu_supports("avx512f") ? 0.2 : 0.55;
}

// Writes kTileColumns values to each row of the product.
__attribute__((target("avx2,fma"))) void multiply_tile(const SparseProduct::Entry* entries,
                                                       std::span<const std::int64_t> ends,
                                                       const float* tile, float* product,
                                                       std::int64_t stride) {
  const SparseProduct::Entry* entry = entries;
  for (const std::int64_t end : ends) {
    __m256 sums[kVectors];
#pragma GCC unroll kVectors
    for (__m256& sum : sums) sum = _mm256_setzero_ps();
    for (; entry != entries + end; ++entry) {
      const __m256 factor = _mm256_broadcast_ss(&entry->value);
      const float* row = tile + entry->offset;
#pragma GCC unroll kVectors
      for (int i = 0; i < kVectors; ++i) {
        sums[i] = _mm256_fmadd_ps(factor, _mm256_load_ps(row + i * kLanes), sums[i]);
      }
    }
#pragma GCC unroll kVectors
    for (int i = 0; i < kVectors; ++i) _mm256_storeu_ps(product + i * kLanes, sums[i]);
    product += stride;
  }
}

}  // namespace

bool SparseProduct::try_multiply(const Operands& operands, float* product) {
  const auto [rows, sparse, sparse_columns, dense, dense_columns] = operands;
  if (rows > kMostRows || dense_columns < kFewestColumns) return false;
  const auto most = static_cast<std::int64_t>(break_even_density() * rows * sparse_columns);

  entries_.resize(std::max<std::size_t>(entries_.size(), rows * sparse_columns));
  ends_.resize(sparse_columns);
  std::int64_t count = 0;
  for (std::int64_t column = 0; column < sparse_columns; ++column) {
    for (std::int64_t row = 0; row < rows; ++row) {
      // Written first and kept if nonzero, since a branch here could not be predicted.
      const float value = sparse[row * sparse_columns + column];
      entries_[count] = {value, static_cast<std::uint32_t>(row * kTileColumns)};
      count += value != 0 ? 1 : 0;
    }
    if (count > most) return false;
    ends_[column] = count;
  }

  // Copying a tile together spreads it evenly over the cache's sets, whatever the row length.
  tile_.resize((kMostRows + 1) * kTileColumns);
  void* start = tile_.data();
  std::size_t room = tile_.size() * sizeof(float);
  auto* tile = static_cast<float*>(std::align(64, 1, start, room));
  for (std::int64_t next = 0; next < dense_columns; next += kTileColumns) {
    const std::int64_t first = std::min(next, dense_columns - kTileColumns);  // The last overlaps.
    for (std::int64_t row = 0; row < rows; ++row) {
      std::copy_n(dense + row * dense_columns + first, kTileColumns, tile + row * kTileColumns);
    }
    multiply_tile(entries_.data(), ends_, tile, product + first, dense_columns);
  }
  return true;
}
#else
bool SparseProduct::try_multiply(const Operands& /*operands*/, float* /*product*/) { return false; }
#endif

}  // namespace rung
