#include "trainer/predict/predict.h"

#include <algorithm>
#include <csignal>
#include <functional>
#include <future>
#include <queue>

#include "base/field.h"
#include "base/machine.h"
#include "data/datasets/dataset.h"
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

std::int64_t rows_per_block(const Ensemble& ensemble, const Preprocessing& preprocessing) {
  constexpr std::int64_t kValuesInMemory = 1 << 20;
  constexpr std::int64_t kMostRows = 4096;
  const std::int64_t values_per_row =
      values_in(preprocessing.input_shape) + std::ssize(ensemble.trials()) * ensemble.output_size();
  return std::clamp<std::int64_t>(kValuesInMemory / values_per_row, 1, kMostRows);
}

struct PredictedBlock {
  Prediction prediction;
  std::vector<double> targets;
  std::vector<std::string> ids;
};

// This thread reads and writes, in order, while others each predict a block.
void predict_blocks(PredictionInput& input, const Ensemble& ensemble, std::int64_t block_rows,
                    const std::function<void(const PredictedBlock&)>& use) {
  constexpr int kMostThreads = 16;  // One reader could not feed more.
  const int threads = std::min(usable_cpus(), kMostThreads);
  const auto predict = [&ensemble](InputBlock block) {
    PredictedBlock predicted{.targets = std::move(block.targets), .ids = std::move(block.ids)};
    ensemble.predict(block.values, predicted.prediction);
    return predicted;
  };
  std::queue<std::future<PredictedBlock>> pending;
  for (bool more = true; more;) {
    InputBlock block = input.read(block_rows);
    if (prediction_interrupted != 0) throw Error("interrupted; nothing was written.");
    more = !block.values.empty();
    if (more) pending.push(std::async(std::launch::async, predict, std::move(block)));
    for (; std::ssize(pending) > (more ? threads : 0); pending.pop()) use(pending.front().get());
  }
}

PredictionInput::Options test_rows(const Field& test, const Preprocessing& preprocessing) {
  const auto set = Dataset::load(test.at("data"), {.task = preprocessing.task,
                                                   .sweep_seed = test.at("seed").json(),
                                                   .folder = test.at("folder").text(),
                                                   .integer_inputs = preprocessing.integer_inputs,
                                                   .reuse = preprocessing})
                       .test.value();
  return {.file = set.inputs, .targets = set.targets, .csv = set.csv, .rows = set.rows};
}

PredictionInput::Options input_options(const Field& request, const Preprocessing& preprocessing) {
  PredictionInput::Options options;
  if (const auto test = request.find("test")) {
    options = test_rows(*test, preprocessing);
  } else {
    options.file = request.at("input").text();
    if (const auto file = request.find("targets")) options.targets = file->text();
    if (const auto encoding = request.find("encoding")) options.csv.encoding = encoding->text();
    if (const auto order = request.find("date_order")) {
      options.csv.date_order =
          order->one_of({"dmy", "mdy"}) == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
    }
  }
  if (const auto ids = request.find("ids")) ids->json().get_to(options.id_columns);
  return options;
}

}  // namespace

Json predict_file(const Json& request) {
  const Field root(request, "", "the request");
  const auto manifest = EnsembleManifest::from_json(root.at("ensemble").json(), {});
  const Preprocessing& preprocessing = manifest.preprocessing;
  const Ensemble ensemble(manifest, root.at("device").text());

  const PredictionInput::Options source = input_options(root, preprocessing);
  const auto input = PredictionInput::open(source, preprocessing);
  notice_interruptions();
  std::unique_ptr<PredictionOutput> output;
  if (const auto out = root.find("out")) {
    output = PredictionOutput::open({out->text(), root.at("members").boolean(), source.id_columns},
                                    ensemble, preprocessing);
  }

  Scores scores(preprocessing, ensemble);
  std::int64_t rows = 0;
  predict_blocks(*input, ensemble, rows_per_block(ensemble, preprocessing),
                 [&](const PredictedBlock& block) {
                   scores.add(block.prediction, block.targets);
                   if (output) output->write(block.prediction, block.ids);
                   rows += block.prediction.rows;
                 });
  if (rows == 0) throw InputError("{} has a header but no rows.", source.file.string());
  if (output) output->commit();
  return {{"rows", rows}, {"scores", scores.to_json()}, {"notes", input->notes()}};
}

}  // namespace rung
