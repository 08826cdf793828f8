#include "trainer/kernels/small_linear.h"

#include <cstring>

#include "trainer/kernels/for_each_cpu.h"

namespace rung {
namespace {

constexpr std::int64_t kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
constexpr std::int64_t kLanesPerLine = SmallLinear::kPanelWidth / kLanes;

// Computes kRows rows of kPanels panels, starting at `panel`, with every sum in a register.
template <int kRows, int kPanels>
[[gnu::always_inline]] inline void multiply_tile(const SmallLinear::Options& layer,
                                                 const SmallLinear::Line* lines, std::int64_t panel,
                                                 const float* in, float* out) {
  constexpr int kColumns = kPanels * kLanesPerLine;
  const auto [inputs, outputs, relu] = layer;
  const auto weights = [=](int column, std::int64_t line) {
    return lines[(panel + column / kLanesPerLine) * (inputs + 1) + line].values.data() +
           column % kLanesPerLine * kLanes;
  };

  Lanes sums[kRows][kColumns];
  for (int column = 0; column < kColumns; ++column) {
    Lanes bias;
    std::memcpy(&bias, weights(column, 0), sizeof bias);
    for (int row = 0; row < kRows; ++row) sums[row][column] = bias;
  }
  for (std::int64_t i = 0; i < inputs; ++i) {
    for (int row = 0; row < kRows; ++row) {
      for (int column = 0; column < kColumns; ++column) {
        Lanes weight;
        std::memcpy(&weight, weights(column, i + 1), sizeof weight);
        sums[row][column] += in[row * inputs + i] * weight;
      }
    }
  }
#pragma GCC unroll 8
  for (int column = 0; column < kColumns; ++column) {
    const std::int64_t first = panel * SmallLinear::kPanelWidth + column * kLanes;
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      Lanes sum = sums[row][column];
      if (relu) sum = sum < 0 ? 0 : sum;  // This way round, NaN stays NaN.
      float* place = out + row * outputs;
      if (first + kLanes <= outputs) {
        std::memcpy(place + first, &sum, sizeof sum);
      } else {
        for (std::int64_t i = first; i < outputs; ++i) place[i] = sum[i - first];
      }
    }
  }
}

// Either shape of tile keeps enough sums in flight to fill the multipliers, within 16 registers.
RUNG_FOR_EACH_CPU void multiply_panels(const SmallLinear::Options& layer,
                                       const SmallLinear::Line* lines, std::int64_t panels,
                                       const float* in, std::int64_t rows, float* out) {
  constexpr int kTallRows = 6;
  constexpr int kWidePanels = 4;
  const std::int64_t tall_rows = rows - rows % kTallRows;
  for (std::int64_t panel = 0; panel < panels; ++panel) {
    for (std::int64_t row = 0; row < tall_rows; row += kTallRows) {
      multiply_tile<kTallRows, 1>(layer, lines, panel, in + row * layer.inputs,
                                  out + row * layer.outputs);
    }
  }
  for (std::int64_t row = tall_rows; row < rows; ++row) {
    const float* row_in = in + row * layer.inputs;
    float* row_out = out + row * layer.outputs;
    std::int64_t panel = 0;
    for (; panel + kWidePanels <= panels; panel += kWidePanels) {
      multiply_tile<1, kWidePanels>(layer, lines, panel, row_in, row_out);
    }
    for (; panel < panels; ++panel) multiply_tile<1, 1>(layer, lines, panel, row_in, row_out);
  }
}

}  // namespace

SmallLinear::SmallLinear(const Options& options, const float* weight, const float* bias)
    : options_(options),
      lines_((options.outputs + kPanelWidth - 1) / kPanelWidth * (options.inputs + 1)) {
  for (std::int64_t output = 0; output < options.outputs; ++output) {
    Line* panel = &lines_[output / kPanelWidth * (options.inputs + 1)];
    const std::int64_t lane = output % kPanelWidth;
    if (bias != nullptr) panel[0].values[lane] = bias[output];
    for (std::int64_t input = 0; input < options.inputs; ++input) {
      panel[input + 1].values[lane] = weight[output * options.inputs + input];
    }
  }
}

void SmallLinear::apply(const float* in, std::int64_t rows, float* out) const {
  const std::int64_t panels = std::ssize(lines_) / (options_.inputs + 1);
  multiply_panels(options_, lines_.data(), panels, in, rows, out);
}

}  // namespace rung
