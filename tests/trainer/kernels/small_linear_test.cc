#include "trainer/kernels/small_linear.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace rung {
namespace {

std::vector<float> normal_values(Random& random, std::int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.normal());
  return values;
}

TEST(SmallLinear, MatchesThePlainProductAtEverySize) {
  constexpr float kUntouched = 12345;
  Random random(0);
  for (std::int64_t outputs = 1; outputs <= 150; ++outputs) {
    const auto inputs = static_cast<std::int64_t>(1 + random.below(20));
    const auto rows = static_cast<std::int64_t>(1 + random.below(20));
    const bool relu = random.below(2) == 0;
    const bool has_bias = random.below(2) == 0;
    const std::vector<float> weight = normal_values(random, outputs * inputs);
    const std::vector<float> bias = normal_values(random, outputs);
    const std::vector<float> in = normal_values(random, rows * inputs);

    std::vector<float> out(rows * outputs + 1, kUntouched);
    SmallLinear({inputs, outputs, relu}, weight.data(), has_bias ? bias.data() : nullptr)
        .apply(in.data(), rows, out.data());

    ASSERT_EQ(out.back(), kUntouched);
    for (std::int64_t at = 0; at < rows * outputs; ++at) {
      double sum = has_bias ? bias[at % outputs] : 0;
      for (std::int64_t i = 0; i < inputs; ++i) {
        sum += in[at / outputs * inputs + i] * weight[at % outputs * inputs + i];
      }
      ASSERT_NEAR(out[at], relu ? std::max(sum, 0.0) : sum, 1e-5) << outputs << " outputs";
    }
  }
}

TEST(SmallLinear, ReluKeepsNanAsPyTorchDoes) {
  const float weight = 1;
  const float in = NAN;
  float out = 0;
  SmallLinear({1, 1, true}, &weight, nullptr).apply(&in, 1, &out);
  EXPECT_TRUE(std::isnan(out));
}

}  // namespace
}  // namespace rung
