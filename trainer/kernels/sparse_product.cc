#include "trainer/kernels/sparse_product.h"

#include <algorithm>
#include <array>
#include <bit>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace rung {

#ifdef __x86_64__
#define RUNG_AVX2 __attribute__((target("avx2,fma,bmi,popcnt")))

namespace {

constexpr std::int64_t kLanes = 8;
// The right matrix is taken in square tiles of this side. One fills half the first-level cache, its
// rows match the bits of a word, and its columns make the eight sums in flight that keep both
// multiply-add units busy.
constexpr std::int64_t kTile = 64;
constexpr std::int64_t kVectors = kTile / kLanes;
// With fewer, copying the tiles takes longer than using them.
constexpr std::int64_t kFewestRows = 16;

// The fraction of a dense product's work up to which this wins. With AVX-512, BLAS has wider
// vectors.
double break_even_work() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi")) {
    return 0;
  }
  return __builtin_cpu_supports("avx512f") ? 0.25 : 0.7;
}

std::int64_t tiles_in(std::int64_t length) { return (length + kTile - 1) / kTile; }

// Rows of a larger matrix.
template <typename Float>
struct Rows {
  Float* first;
  std::int64_t stride;

  Float* operator[](std::int64_t row) const { return first + row * stride; }
  Rows from(std::int64_t row, std::int64_t column) const { return {(*this)[row] + column, stride}; }
};

RUNG_AVX2 inline void transpose_8_by_4(Rows<const float> in, Rows<float> out) {
  const __m256 a = _mm256_loadu2_m128(in[4], in[0]);
  const __m256 b = _mm256_loadu2_m128(in[5], in[1]);
  const __m256 c = _mm256_loadu2_m128(in[6], in[2]);
  const __m256 d = _mm256_loadu2_m128(in[7], in[3]);
  const __m256 ab_low = _mm256_unpacklo_ps(a, b);
  const __m256 ab_high = _mm256_unpackhi_ps(a, b);
  const __m256 cd_low = _mm256_unpacklo_ps(c, d);
  const __m256 cd_high = _mm256_unpackhi_ps(c, d);
  _mm256_storeu_ps(out[0], _mm256_shuffle_ps(ab_low, cd_low, _MM_SHUFFLE(1, 0, 1, 0)));
  _mm256_storeu_ps(out[1], _mm256_shuffle_ps(ab_low, cd_low, _MM_SHUFFLE(3, 2, 3, 2)));
  _mm256_storeu_ps(out[2], _mm256_shuffle_ps(ab_high, cd_high, _MM_SHUFFLE(1, 0, 1, 0)));
  _mm256_storeu_ps(out[3], _mm256_shuffle_ps(ab_high, cd_high, _MM_SHUFFLE(3, 2, 3, 2)));
}

// `in` has the rows and columns given.
RUNG_AVX2 void transpose(Rows<const float> in, std::int64_t rows, std::int64_t columns,
                         Rows<float> out) {
  const std::int64_t whole_rows = rows / 8 * 8;
  const std::int64_t whole_columns = columns / 4 * 4;
  for (std::int64_t row = 0; row < whole_rows; row += 8) {
    for (std::int64_t column = 0; column < whole_columns; column += 4) {
      transpose_8_by_4(in.from(row, column), out.from(column, row));
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      out[column][row] = in[row][column];
    }
  }
}

// Sets a bit for each nonzero, in words ordered by tile and then by row, and counts them.
RUNG_AVX2 std::int64_t mark_nonzeros(Rows<const float> left, std::int64_t rows,
                                     std::int64_t columns, std::uint64_t* words) {
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t start = 0; start < columns; start += kTile) {
      const float* values = left[row] + start;
      const std::int64_t length = std::min(kTile, columns - start);
      std::uint64_t word = 0;
      std::int64_t i = 0;
      for (; i + kLanes <= length; i += kLanes) {
        const __m256 set = _mm256_cmp_ps(_mm256_loadu_ps(values + i), __m256{}, _CMP_NEQ_UQ);
        word |= static_cast<std::uint64_t>(_mm256_movemask_ps(set)) << i;
      }
      for (; i < length; ++i) word |= std::uint64_t{values[i] != 0} << i;
      words[start / kTile * rows + row] = word;
      count += std::popcount(word);
    }
  }
  return count;
}

// Copying a tile together spreads it evenly over the cache's sets, whatever the matrix's shape.
RUNG_AVX2 void copy_tile(const SparseProduct::Matrix& right, std::int64_t row, std::int64_t column,
                         Rows<float> tile) {
  const std::int64_t depth = std::min(kTile, right.rows - row);
  if (right.transposed) {
    transpose(Rows<const float>{right.values, right.rows}.from(column, row), kTile, depth, tile);
    return;
  }
  const auto in = Rows<const float>{right.values, right.columns}.from(row, column);
  for (std::int64_t i = 0; i < depth; ++i) {
#pragma GCC unroll kVectors
    for (std::int64_t at = 0; at < kTile; at += kLanes) {
      _mm256_store_ps(tile[i] + at, _mm256_loadu_ps(in[i] + at));
    }
  }
}

// out = start + left x tile, for one word of nonzeros per row.
RUNG_AVX2 void multiply_tile(Rows<const float> left, const std::uint64_t* words, std::int64_t rows,
                             const float* tile, Rows<const float> start, Rows<float> out) {
  for (std::int64_t row = 0; row < rows; ++row) {
    __m256 sums[kVectors];
#pragma GCC unroll kVectors
    for (int i = 0; i < kVectors; ++i) sums[i] = _mm256_loadu_ps(start[row] + i * kLanes);
    for (std::uint64_t word = words[row]; word != 0; word &= word - 1) {
      const std::uint64_t k = _tzcnt_u64(word);
      const __m256 factor = _mm256_broadcast_ss(left[row] + k);
      const float* values = tile + k * kTile;
#pragma GCC unroll kVectors
      for (int i = 0; i < kVectors; ++i) {
        sums[i] = _mm256_fmadd_ps(factor, _mm256_load_ps(values + i * kLanes), sums[i]);
      }
    }
#pragma GCC unroll kVectors
    for (int i = 0; i < kVectors; ++i) _mm256_storeu_ps(out[row] + i * kLanes, sums[i]);
  }
}

}  // namespace

bool SparseProduct::try_multiply(const Matrix& left, const Matrix& right, const float* bias,
                                 float* product) {
  static const double kBreakEvenWork = break_even_work();
  const auto [rows, depth, columns] = std::array{left.rows, left.columns, right.columns};
  if (kBreakEvenWork == 0 || rows < kFewestRows || columns < kTile) return false;

  Rows<const float> by_rows{left.values, depth};
  if (left.transposed) {
    left_by_rows_.resize(std::max<std::size_t>(left_by_rows_.size(), rows * depth));
    transpose({left.values, rows}, depth, rows, {left_by_rows_.data(), depth});
    by_rows.first = left_by_rows_.data();
  }
  nonzeros_.resize(std::max<std::size_t>(nonzeros_.size(), tiles_in(depth) * rows));
  const std::int64_t count = mark_nonzeros(by_rows, rows, depth, nonzeros_.data());
  if (static_cast<double>(count * tiles_in(columns) * kTile) >
      kBreakEvenWork * static_cast<double>(rows * depth * columns)) {
    return false;
  }

  static constexpr std::array<float, kTile> kZeros{};
  alignas(64) std::array<float, kTile * kTile> tile;
  for (std::int64_t next = 0; next < columns; next += kTile) {
    const std::int64_t column = std::min(next, columns - kTile);  // The last tile overlaps.
    Rows<const float> start{bias == nullptr ? kZeros.data() : bias + column, 0};
    for (std::int64_t k = 0; k < depth; k += kTile) {
      copy_tile(right, k, column, {tile.data(), kTile});
      multiply_tile(by_rows.from(0, k), &nonzeros_[k / kTile * rows], rows, tile.data(), start,
                    {product + column, columns});
      start = {product + column, columns};
    }
  }
  return true;
}

#undef RUNG_AVX2
#else
bool SparseProduct::try_multiply(const Matrix& /*left*/, const Matrix& /*right*/,
                                 const float* /*bias*/, float* /*product*/) {
  return false;
}
#endif

}  // namespace rung
