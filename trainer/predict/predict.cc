#include "trainer/predict/predict.h"

#include <algorithm>
#include <csignal>
#include <functional>
#include <future>
#include <queue>

#include "base/field.h"
#include "base/machine.h"
#include "rung/ensemble.h"
#include "trainer/predict/input.h"
#include "trainer/predict/manifest.h"
#include "trainer/predict/output.h"
#include "trainer/predict/score.h"

namespace rung {
namespace {

volatile std::sig_atomic_t prediction_interrupted = 0;

// Dying at once would leave the draft of the output behind. A second signal does kill.
void notice_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int) { prediction_interrupted = 1; };
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

std::int64_t rows_per_block(const Ensemble& ensemble) {
  constexpr std::int64_t kValuesInMemory = 1 << 20;
  constexpr std::int64_t kMostRows = 4096;
  const std::int64_t values_per_row =
      ensemble.input_size() + std::ssize(ensemble.trials()) * ensemble.output_size();
  return std::clamp<std::int64_t>(kValuesInMemory / values_per_row, 1, kMostRows);
}

struct PredictedBlock {
  Prediction prediction;
  std::vector<double> targets;
};

// This thread reads and writes, in order, while others each predict a block.
void predict_blocks(PredictionInput& input, const Ensemble& ensemble,
                    const std::function<void(const PredictedBlock&)>& use) {
  constexpr int kMostThreads = 16;  // One reader could not feed more.
  const int threads = std::min(usable_cpus(), kMostThreads);
  const auto predict = [&ensemble](InputBlock block) {
    PredictedBlock predicted{.targets = std::move(block.targets)};
    ensemble.predict(block.values, predicted.prediction);
    return predicted;
  };
  std::queue<std::future<PredictedBlock>> pending;
  for (bool more = true; more;) {
    InputBlock block = input.read(rows_per_block(ensemble));
    if (prediction_interrupted != 0) throw Error("interrupted; nothing was written.");
    more = !block.values.empty();
    if (more) pending.push(std::async(std::launch::async, predict, std::move(block)));
    for (; std::ssize(pending) > (more ? threads : 0); pending.pop()) use(pending.front().get());
  }
}

}  // namespace

Json predict_file(const Json& request) {
  const Field root(request, "", "the request");
  const auto manifest = EnsembleManifest::from_json(root.at("ensemble").json(), {});
  const Preprocessing& preprocessing = manifest.preprocessing;
  const Ensemble ensemble(manifest, root.at("device").text());

  std::optional<Path> targets;
  if (const auto file = root.find("targets")) targets = file->text();
  const auto input = PredictionInput::open(root.at("input").text(), targets, preprocessing);
  notice_interruptions();
  const auto output = PredictionOutput::open(
      {.file = root.at("out").text(), .with_members = root.at("members").boolean()}, ensemble,
      preprocessing);

  Scores scores(preprocessing.task, ensemble);
  std::int64_t rows = 0;
  predict_blocks(*input, ensemble, [&](const PredictedBlock& block) {
    scores.add(block.prediction, block.targets);
    output->write(block.prediction);
    rows += block.prediction.rows;
  });
  if (rows == 0) throw InputError("{} has a header but no rows.", root.at("input").text());
  output->commit();
  return {{"rows", rows}, {"scores", scores.to_json()}};
}

}  // namespace rung
