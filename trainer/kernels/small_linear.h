#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace rung {

// One member's linear layer on the CPU, with the ReLU that may follow it. At these sizes, BLAS
// spends as long on being called and on repacking the weights as it does on the product.
class SmallLinear {
 public:
  // Beyond this many weights, BLAS's blocking and threads win.
  static constexpr std::int64_t kMostWeights = 1 << 16;

  struct Options {
    std::int64_t inputs;
    std::int64_t outputs;
    bool relu;
  };

  // `weight` is [outputs][inputs]; `bias` may be null. Both are copied.
  SmallLinear(const Options& options, const float* weight, const float* bias);

  // From [rows][inputs] to [rows][outputs].
  void apply(const float* in, std::int64_t rows, float* out) const;

  // The weights from one input to a panel of adjacent outputs: a cache line.
  static constexpr std::int64_t kPanelWidth = 16;
  struct alignas(64) Line {
    std::array<float, kPanelWidth> values;
  };

 private:
  Options options_;
  std::vector<Line> lines_;  // For each panel, the bias and then a line per input.
};

}  // namespace rung
