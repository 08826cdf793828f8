#include "trainer/kernels/small_product.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace rung {
namespace {

std::vector<float> random_matrix(Random& random, std::int64_t count, double density) {
  std::vector<float> values(count);
  for (float& value : values) {
    if (random.uniform() < density) value = static_cast<float>(random.normal());
  }
  return values;
}

TEST(SmallProduct, EqualsThePlainProductOnEveryShape) {
#ifdef __x86_64__
  const bool available = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  const bool available = false;
#endif
  if (!available) GTEST_SKIP() << "this processor has no kernel";
  Random random(1);
  SmallProduct product;
  const auto element = [](const SmallProduct::Matrix& matrix, std::int64_t i, std::int64_t j) {
    return matrix.values[matrix.transposed ? j * matrix.rows + i : i * matrix.columns + j];
  };
  for (int round = 0; round < 64; ++round) {
    const bool is_sparse = round < 24;
    const auto size = [&](int least_if_sparse, int spread) {
      return static_cast<std::int64_t>((is_sparse ? least_if_sparse : 1) + random.below(spread));
    };
    const std::int64_t rows = size(16, 12);
    const std::int64_t depth = round < 4 ? 128 : size(1, 150);
    const std::int64_t columns = round < 4 ? 64 : size(64, 80);
    const std::vector<float> sparse = random_matrix(random, rows * depth, is_sparse ? 0.08 : 1);
    const std::vector<float> dense = random_matrix(random, depth * columns, 1);
    const std::vector<float> bias = random_matrix(random, columns, 1);
    const SmallProduct::Matrix left{sparse.data(), rows, depth, round % 2 == 1};
    const SmallProduct::Matrix right{dense.data(), depth, columns, round % 4 >= 2};
    const bool biased = round % 3 == 0;

    std::vector<float> result(rows * columns + 1, NAN);
    ASSERT_TRUE(product.try_multiply(left, right, biased ? bias.data() : nullptr, result.data()));
    ASSERT_TRUE(std::isnan(result.back()));
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      double sum = biased ? bias[i % columns] : 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += element(left, i / columns, k) * element(right, k, i % columns);
      }
      ASSERT_NEAR(result[i], sum, 1e-4) << "round " << round << ", element " << i;
    }
  }
}

TEST(SmallProduct, LeavesALargeDenseMatrixToBlas) {
  const std::vector<float> ones(512 * 512, 1);
  const SmallProduct::Matrix dense{ones.data(), 512, 512};
  std::vector<float> result(ones.size());
  EXPECT_FALSE(SmallProduct().try_multiply(dense, dense, nullptr, result.data()));
}

}  // namespace
}  // namespace rung
