#include "trainer/kernels/elementwise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"

namespace rung::elementwise {
namespace {

TEST(Elementwise, SiluAndItsSlopeMatchDoublePrecision) {
  std::vector<float> inputs{-1e30F, 1e30F};
  for (int i = -10'000; i <= 10'000; ++i) inputs.push_back(static_cast<float>(i) / 100);
  std::vector<float> outputs(inputs.size());
  std::vector<float> slopes(inputs.size());
  silu(inputs, outputs.data(), slopes.data());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double x = inputs[i];
    const double gate = 1 / (1 + std::exp(-x));
    ASSERT_NEAR(outputs[i], x * gate, 5e-7 * std::max(x, 1.0)) << x;
    ASSERT_NEAR(slopes[i], gate * (1 + x * (1 - gate)), 2e-6) << x;
  }
}

TEST(Elementwise, ActivationsKeepNanAsPyTorchDoes) {
  for (const auto activation : {relu, silu}) {
    const std::vector<float> inputs(19, NAN);
    std::vector<float> outputs(inputs.size());
    std::vector<float> slopes(inputs.size());
    activation(inputs, outputs.data(), slopes.data());
    EXPECT_TRUE(std::ranges::all_of(outputs, [](float value) { return std::isnan(value); }));
  }
}

// Each count may miss what is expected by five standard deviations.
TEST(Elementwise, DropoutDropsEachValueIndependentlyOfItsNeighboursAndOfOtherMasks) {
  constexpr int kSize = 1 << 16;
  Random random(0);
  for (const double p : {0.01, 0.3, 0.5, 0.9}) {
    for (int round = 0; round < 20; ++round) {
      std::vector<float> mask(kSize);
      std::vector<float> other(kSize);
      dropout_mask(random.next(), p, mask);
      dropout_mask(random.next(), p, other);
      const auto kept = static_cast<double>(std::ranges::count(mask, float(1 / (1 - p))));
      ASSERT_EQ(kept + static_cast<double>(std::ranges::count(mask, 0.F)), kSize);
      ASSERT_NEAR(kept, kSize * (1 - p), 5 * std::sqrt(kSize * p * (1 - p)));
      for (const int lag : {0, 1, 2, 64, 128}) {
        const std::vector<float>& second = lag == 0 ? other : mask;
        double together = 0;
        for (int i = 0; i < kSize; ++i) together += (mask[i] - 1) * (second[(i + lag) % kSize] - 1);
        ASSERT_NEAR(together, 0, 5 * std::sqrt(kSize) * p / (1 - p)) << p << " at " << lag;
      }
    }
  }
}

}  // namespace
}  // namespace rung::elementwise
