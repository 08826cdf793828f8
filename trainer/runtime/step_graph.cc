#include "trainer/runtime/step_graph.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "trainer/graphs/graphs.h"

namespace rung {
namespace {

// The second shows whether the graph moves on to other rows and random numbers.
constexpr std::int64_t kStepsToCheck = 2;

using Outcome = std::vector<at::Tensor>;

double distance(const at::Tensor& first, const at::Tensor& second) {
  const auto finite = [](const at::Tensor& values) {
    return values.to(at::kDouble).nan_to_num(1e100, 1e100, 1e100);
  };
  return (finite(first) - finite(second)).norm().item<double>();
}

// Some of a GPU's kernels add in no fixed order, so even two eager runs may differ.
bool agrees(const Outcome& replayed, const Outcome& eager, const Outcome& eager_again,
            const Outcome& before) {
  for (std::size_t i = 0; i < eager.size(); ++i) {
    const double allowed =
        4 * distance(eager_again[i], eager[i]) + 1e-4 * distance(before[i], eager[i]);
    if (distance(replayed[i], eager[i]) > allowed) return false;
  }
  return true;
}

}  // namespace

StepGraph::StepGraph(TrainingStep& step, Size size, std::function<void(std::string_view)> warn)
    : step_(step),
      warn_(std::move(warn)),
      rows_(at::zeros({size.most_steps, size.batch_size},
                      at::device(step.device()).dtype(at::kLong))),
      rates_(step.optimizer().rates(std::vector<double>(size.most_steps))),
      next_(at::zeros({1}, rows_.options())) {}

bool StepGraph::run(const at::Tensor& rows, const at::Tensor& rates) {
  const std::int64_t steps = rates.size(0);
  rows_.narrow(0, 0, steps).view(-1).copy_(rows);
  rates_.narrow(0, 0, steps).copy_(rates);
  if (!std::exchange(has_tried_, true)) capture(std::min(steps, kStepsToCheck));
  if (!replay_) return false;
  next_.zero_();
  for (std::int64_t i = 0; i < steps; ++i) replay_();
  return true;
}

void StepGraph::take_next_step() {
  step_.run(rows_.index_select(0, next_).view(-1), rates_.index_select(0, next_).squeeze(), 1);
  next_.add_(1);
}

void StepGraph::capture(std::int64_t steps_to_check) {
  const c10::Device device = step_.device();
  const std::function<void()> step = [this] { take_next_step(); };
  const std::function<void()> undo = step_.undoing();
  const auto outcome_of = [&](const std::function<void()>& one_step) {
    undo();
    next_.zero_();
    for (std::int64_t i = 0; i < steps_to_check; ++i) one_step();
    return step_.outcome();
  };

  const Outcome before = step_.outcome();
  const std::int64_t free_before = graphs::free_memory(device);
  const Outcome eager = outcome_of(step);
  // A graph holds a step's memory for good, beside that of eager steps and of validation. Steps
  // that leave no room for that are so long that a graph would not speed them up.
  if (3 * graphs::free_memory(device) < 2 * free_before) return undo();
  try {
    const Outcome eager_again = outcome_of([&] { graphs::rehearse(device, step); });
    next_.zero_();
    std::function<void()> replay = graphs::capture(device, step);
    if (!agrees(outcome_of(replay), eager, eager_again, before))
      throw Error("the graph gave other weights than eager steps do");
    replay_ = std::move(replay);
  } catch (const std::exception& error) {
    const std::string_view why = error.what();
    warn_(why.substr(0, why.find('\n')));
  }
  undo();
}

}  // namespace rung
