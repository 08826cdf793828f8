#include "trainer/builtin/builtin_trainer.h"

#include "trainer/builtin/dense_step.h"
#include "trainer/builtin/objective.h"
#include "trainer/builtin/recipe.h"

namespace rung {
namespace {

// Gathers rows straight into the batch's tensors.
class FileSource : public BatchSource {
 public:
  FileSource(const Subset& samples, const Preprocessing& layout)
      : samples_(samples), layout_(layout) {}

  std::int64_t size() const override { return samples_.size(); }

  Batch gather(std::span<const std::int64_t> rows) override {
    const bool classes = layout_.task == Task::kClasses;
    Batch batch{
        allocate(rows, layout_.input_shape, layout_.integer_inputs ? at::kLong : at::kFloat),
        allocate(rows, layout_.target_shape, classes ? at::kLong : at::kFloat)};
    if (layout_.integer_inputs) {
      samples_.gather_inputs(rows, batch.inputs.mutable_data_ptr<std::int64_t>());
    } else {
      samples_.gather_inputs(rows, batch.inputs.mutable_data_ptr<float>());
    }
    if (classes) {
      samples_.gather_targets(rows, batch.targets.mutable_data_ptr<std::int64_t>());
    } else {
      samples_.gather_targets(rows, batch.targets.mutable_data_ptr<float>());
    }
    return batch;
  }

 private:
  static at::Tensor allocate(std::span<const std::int64_t> rows, plan::Sizes shape,
                             at::ScalarType type) {
    shape.insert(shape.begin(), std::ssize(rows));
    return at::empty(shape, type);
  }

  const Subset& samples_;
  const Preprocessing& layout_;
};

}  // namespace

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
  if (recipe.fast_step && DenseStep::handles(plan) && recipe.fit.precision == Precision::kFloat32 &&
      device.is_cpu()) {
    objective.backward = DenseStep(network, loss);
  }
  FileSource train(fold.train, data.preprocessing);
  FileSource validation(fold.validation, data.preprocessing);
  FitOptions options = recipe.fit;
  options.validate = validation.size() > 0;
  fit(trial, network, objective, train, validation, options);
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
    data_ = Dataset::load(recipe.data, options);
    data_identity_ = std::move(identity);
  }
  return *data_;
}

}  // namespace rung
