#include "trainer/kernels/small_product.h"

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

// Where these kernels beat BLAS on this processor.
struct BreakEven {
  double sparse_share;      // Of a dense product's work.
  std::int64_t dense_work;  // Rows x depth x columns.
};

BreakEven find_break_even() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi")) {
    return {0, 0};
  }
  // With AVX-512, BLAS has wider vectors.
  return __builtin_cpu_supports("avx512f") ? BreakEven{0.25, 1 << 18} : BreakEven{0.55, 1 << 24};
}

const BreakEven& break_even() {
  static const BreakEven kFound = find_break_even();
  return kFound;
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

RUNG_AVX2 inline __m256i first_lanes(std::int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// Both touch no memory beyond `count` values, which may be none.
RUNG_AVX2 inline __m256 load_first(std::int64_t count, const float* values) {
  return count >= kLanes ? _mm256_loadu_ps(values) : _mm256_maskload_ps(values, first_lanes(count));
}

RUNG_AVX2 inline void store_first(std::int64_t count, float* place, __m256 values) {
  if (count >= kLanes) {
    _mm256_storeu_ps(place, values);
  } else if (count > 0) {
    _mm256_maskstore_ps(place, first_lanes(count), values);
  }
}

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
RUNG_AVX2 void copy_tile(const SmallProduct::Matrix& right, std::int64_t row, std::int64_t column,
                         Rows<float> tile) {
  const std::int64_t depth = std::min(kTile, right.rows - row);
  const std::int64_t width = std::min(kTile, right.columns - column);
  if (right.transposed) {
    transpose(Rows<const float>{right.values, right.rows}.from(column, row), width, depth, tile);
    return;
  }
  const auto in = Rows<const float>{right.values, right.columns}.from(row, column);
  for (std::int64_t i = 0; i < depth; ++i) {
    std::int64_t at = 0;
    for (; at + kLanes <= width; at += kLanes)
      _mm256_store_ps(tile[i] + at, _mm256_loadu_ps(in[i] + at));
    if (at < width) _mm256_store_ps(tile[i] + at, load_first(width - at, in[i] + at));
  }
}

// Where a sum begins in the first tile: each row is the bias, or zeros.
Rows<const float> first_terms(const float* bias, std::int64_t column) {
  static constexpr std::array<float, kTile> kZeros{};
  return {bias == nullptr ? kZeros.data() : bias + column, 0};
}

// Part of the left matrix, stored either way round.
struct Factors {
  const float* first;
  std::int64_t row_stride;
  std::int64_t depth_stride;
  std::int64_t depth;
};

// out = start + left x tile, for kRows rows and up to two vectors' `width`.
template <int kRows>
RUNG_AVX2 inline void multiply_block(const Factors& left, const float* tile, std::int64_t width,
                                     Rows<const float> start, Rows<float> out) {
  __m256 low[kRows];
  __m256 high[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    low[row] = load_first(width, start[row]);
    high[row] = load_first(width - kLanes, start[row] + kLanes);
  }
  const float* factors = left.first;
  for (std::int64_t k = 0; k < left.depth; ++k, tile += kTile, factors += left.depth_stride) {
    const __m256 tile_low = _mm256_load_ps(tile);
    const __m256 tile_high = _mm256_load_ps(tile + kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const __m256 factor = _mm256_set1_ps(factors[row * left.row_stride]);
      low[row] = _mm256_fmadd_ps(factor, tile_low, low[row]);
      high[row] = _mm256_fmadd_ps(factor, tile_high, high[row]);
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    store_first(width, out[row], low[row]);
    store_first(width - kLanes, out[row] + kLanes, high[row]);
  }
}

// Blocks of six rows fill the registers, and those of four still keep both units busy.
RUNG_AVX2 void multiply_dense_tile(Factors left, std::int64_t rows, const float* tile,
                                   std::int64_t width, Rows<const float> start, Rows<float> out) {
  for (std::int64_t row = 0; row < rows;) {
    const std::int64_t rest = rows - row;
    const std::int64_t height = rest >= 6 && rest != 8 ? 6 : rest >= 4 ? 4 : 1;
    const auto block = height == 6   ? multiply_block<6>
                       : height == 4 ? multiply_block<4>
                                     : multiply_block<1>;
    for (std::int64_t at = 0; at < width; at += 2 * kLanes)
      block(left, tile + at, width - at, start.from(row, at), out.from(row, at));
    row += height;
    left.first += height * left.row_stride;
  }
}

void multiply_dense(const SmallProduct::Matrix& left, const SmallProduct::Matrix& right,
                    const float* bias, Rows<float> product) {
  const std::int64_t row_stride = left.transposed ? 1 : left.columns;
  const std::int64_t depth_stride = left.transposed ? left.rows : 1;
  // What lies beyond a narrow tile's width is computed with, but never stored.
  alignas(64) static thread_local std::array<float, kTile * kTile> tile{};
  for (std::int64_t column = 0; column < right.columns; column += kTile) {
    const Rows<float> out = product.from(0, column);
    Rows<const float> start = first_terms(bias, column);
    for (std::int64_t k = 0; k < left.columns; k += kTile) {
      copy_tile(right, k, column, {tile.data(), kTile});
      multiply_dense_tile({left.values + k * depth_stride, row_stride, depth_stride,
                           std::min(kTile, left.columns - k)},
                          left.rows, tile.data(), std::min(kTile, right.columns - column), start,
                          out);
      start = {out.first, out.stride};
    }
  }
}

// From a sample, since counting all the zeros costs a tenth of a small product.
bool looks_dense(const SmallProduct::Matrix& matrix) {
  constexpr std::int64_t kSamples = 64;
  const std::int64_t count = matrix.rows * matrix.columns;
  const std::int64_t stride = count / kSamples | 1;
  std::int64_t seen = 0;
  std::int64_t zeros = 0;
  for (std::int64_t i = 0; i < count; i += stride, ++seen) zeros += matrix.values[i] == 0 ? 1 : 0;
  return 4 * zeros < seen;
}

// out = start + left x tile, for one word of nonzeros per row.
RUNG_AVX2 void multiply_sparse_tile(Rows<const float> left, const std::uint64_t* words,
                                    std::int64_t rows, const float* tile, Rows<const float> start,
                                    Rows<float> out) {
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

bool SmallProduct::try_multiply(const Matrix& left, const Matrix& right, const float* bias,
                                float* product) {
  if (try_sparse(left, right, bias, product)) return true;
  if (left.rows * left.columns * right.columns > break_even().dense_work) return false;
  multiply_dense(left, right, bias, {product, right.columns});
  return true;
}

bool SmallProduct::try_sparse(const Matrix& left, const Matrix& right, const float* bias,
                              float* product) {
  const auto [rows, depth, columns] = std::array{left.rows, left.columns, right.columns};
  if (break_even().sparse_share == 0 || rows < kFewestRows || columns < kTile || looks_dense(left))
    return false;

  Rows<const float> by_rows{left.values, depth};
  if (left.transposed) {
    left_by_rows_.resize(std::max<std::size_t>(left_by_rows_.size(), rows * depth));
    transpose({left.values, rows}, depth, rows, {left_by_rows_.data(), depth});
    by_rows.first = left_by_rows_.data();
  }
  nonzeros_.resize(std::max<std::size_t>(nonzeros_.size(), tiles_in(depth) * rows));
  const std::int64_t count = mark_nonzeros(by_rows, rows, depth, nonzeros_.data());
  if (static_cast<double>(count * tiles_in(columns) * kTile) >
      break_even().sparse_share * static_cast<double>(rows * depth * columns)) {
    return false;
  }

  alignas(64) std::array<float, kTile * kTile> tile;
  for (std::int64_t next = 0; next < columns; next += kTile) {
    const std::int64_t column = std::min(next, columns - kTile);  // The last tile overlaps.
    Rows<const float> start = first_terms(bias, column);
    for (std::int64_t k = 0; k < depth; k += kTile) {
      copy_tile(right, k, column, {tile.data(), kTile});
      multiply_sparse_tile(by_rows.from(0, k), &nonzeros_[k / kTile * rows], rows, tile.data(),
                           start, {product + column, columns});
      start = {product + column, columns};
    }
  }
  return true;
}

#undef RUNG_AVX2
#else
bool SmallProduct::try_multiply(const Matrix& /*left*/, const Matrix& /*right*/,
                                const float* /*bias*/, float* /*product*/) {
  return false;
}
#endif

}  // namespace rung
