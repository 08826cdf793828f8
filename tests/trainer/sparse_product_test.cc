#include "trainer/builtin/kernels/sparse_product.h"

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
  for (const auto& [rows, height, width] : std::vector<std::array<std::int64_t, 3>>{
           {64, 10, 784}, {1, 200, 256}, {256, 3, 257}, {7, 33, 319}}) {
    const std::vector<float> sparse = random_matrix(random, rows * height, 0.1);
    const std::vector<float> dense = random_matrix(random, rows * width, 1);
    std::vector<float> result(height * width, NAN);
    ASSERT_TRUE(
        product.try_multiply({rows, sparse.data(), height, dense.data(), width}, result.data()));
    for (std::int64_t i = 0; i < height * width; ++i) {
      double sum = 0;
      for (std::int64_t row = 0; row < rows; ++row) {
        sum += sparse[row * height + i / width] * dense[row * width + i % width];
      }
      ASSERT_NEAR(result[i], sum, 1e-4) << rows << " rows, element " << i;
    }
  }
}

TEST(SparseProduct, LeavesADenseMatrixToBlas) {
  const std::vector<float> ones(8 * 256, 1);
  std::vector<float> result(8 * 256);
  EXPECT_FALSE(SparseProduct().try_multiply({8, ones.data(), 8, ones.data(), 256}, result.data()));
}

}  // namespace
}  // namespace rung
