#include "trainer/kernels/sparse_product.h"

#include <gtest/gtest.h>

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

TEST(SparseProduct, EqualsThePlainProductOnEveryShape) {
#ifdef __x86_64__
  const bool available = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  const bool available = false;
#endif
  if (!available) GTEST_SKIP() << "this processor has no kernel";
  Random random(1);
  SparseProduct product;
  const auto element = [](const SparseProduct::Matrix& matrix, std::int64_t i, std::int64_t j) {
    return matrix.values[matrix.transposed ? j * matrix.rows + i : i * matrix.columns + j];
  };
  for (int round = 0; round < 24; ++round) {
    const auto rows = static_cast<std::int64_t>(16 + random.below(12));
    const auto depth = static_cast<std::int64_t>(round < 4 ? 128 : 1 + random.below(150));
    const auto columns = static_cast<std::int64_t>(round < 4 ? 64 : 64 + random.below(80));
    const std::vector<float> sparse = random_matrix(random, rows * depth, 0.08);
    const std::vector<float> dense = random_matrix(random, depth * columns, 1);
    const std::vector<float> bias = random_matrix(random, columns, 1);
    const SparseProduct::Matrix left{sparse.data(), rows, depth, round % 2 == 1};
    const SparseProduct::Matrix right{dense.data(), depth, columns, round % 4 >= 2};
    const bool biased = round % 3 == 0;

    std::vector<float> result(rows * columns, NAN);
    ASSERT_TRUE(product.try_multiply(left, right, biased ? bias.data() : nullptr, result.data()));
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      double sum = biased ? bias[i % columns] : 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += element(left, i / columns, k) * element(right, k, i % columns);
      }
      ASSERT_NEAR(result[i], sum, 1e-4) << "round " << round << ", element " << i;
    }
  }
}

TEST(SparseProduct, LeavesADenseMatrixToBlas) {
  const std::vector<float> ones(64 * 64, 1);
  const SparseProduct::Matrix dense{ones.data(), 64, 64};
  std::vector<float> result(ones.size());
  EXPECT_FALSE(SparseProduct().try_multiply(dense, dense, nullptr, result.data()));
}

}  // namespace
}  // namespace rung
