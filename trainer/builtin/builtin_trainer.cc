#include "trainer/builtin/builtin_trainer.h"

#include "trainer/builtin/dense_step.h"
#include "trainer/builtin/objective.h"
#include "trainer/builtin/recipe.h"
#include "trainer/graphs/graphs.h"

namespace rung {

void BuiltinTrainer::train(Trial& trial) {
  if (trial.trainer().is_null()) {
    throw InputError(
        "rung-trainer trains a sweep file's `trainer` section; start it with `rung run FILE`");
  }
  const Recipe recipe =
      Recipe::parse(Field(trial.trainer(), "", "trainer"), trial.device().is_cuda());
  const Dataset& data = data_for(trial, recipe);
  const plan::Model plan = recipe.plan_for(data);
  Network network(plan);

  const Dataset::Fold& fold = data.fold(trial.repeat());
  const c10::Device device = recipe.fit.device.value_or(trial.device());
  const LossSettings settings = recipe.loss_for(data);
  const Loss loss(settings, settings.weights_for(data.preprocessing, fold.train), device);
  Objective objective{.forward = [&](const at::Tensor& inputs) { return network.forward(inputs); },
                      .loss = loss,
                      .constants = {{"parameters", plan::parameter_count(plan)}},
                      .loss_unit = settings.unit(data.preprocessing)};
  add_validation_metrics(data, objective);
  FitOptions options = recipe.fit;
  options.validate = fold.validation.size() > 0;
  options.graph = recipe.fast_step;
  if (recipe.fast_step && device.is_cpu() && !graphs::available(device) &&
      DenseStep::handles(plan) && options.precision == Precision::kFloat32) {
    objective.backward = DenseStep(network, loss);
  }
  Sources& sources = sources_[{&fold, device.str()}];
  if (!sources.train) sources = sources_for(data, fold, device);
  fit(trial, network, objective, *sources.train, *sources.validation, options);
}

const Dataset& BuiltinTrainer::data_for(const Trial& trial, const Recipe& recipe) {
  DatasetOptions options = recipe.dataset_options();
  Json identity = {recipe.data_identity(), options.task, options.task_is_open,
                   options.integer_inputs, trial.sweep_dir().string()};
  if (identity != data_identity_) {
    options.sweep_seed = trial.sweep_seed();
    if (const Path fitted = trial.sweep_dir() / "preprocessing.json"; exists(fitted)) {
      options.reuse = Preprocessing::load(fitted);
    }
    sources_.clear();
    data_ = Dataset::load(recipe.data, options);
    data_identity_ = std::move(identity);
  }
  return *data_;
}

}  // namespace rung
