#include "trainer/builtin/check.h"

#include <algorithm>

#include "data/datasets/column_error.h"
#include "trainer/builtin/objective.h"
#include "trainer/builtin/recipe.h"
#include "weights/state_dict.h"

namespace rung {
namespace {

constexpr bool kBuiltWithCuda = RUNG_WITH_CUDA;

// Whether a GPU is present is left to each trial, which may run on another host.
void require_cuda_build(const Field& trainer) {
  if (kBuiltWithCuda) return;
  trainer.find("device").value_or(trainer).fail(
      "resources.gpus asks for a GPU, but the trainer was built with a PyTorch that has no CUDA; "
      "install one that has, or set gpus to 0.");
}

void require_weights_fit(const Recipe& recipe, const plan::Model& model, const Path& file) {
  const auto fail = [&](const std::string& fault) {
    recipe.model.fail(
        fmt::format("the initial weights in {} {}; give every trial the model that they "
                    "were trained with.",
                    file.string(), fault));
  };
  const weights::StateDict stored = weights::read_state_dict(file);
  const std::vector<plan::StateEntry> entries = plan::state_entries(model);
  for (const plan::StateEntry& entry : entries) {
    const weights::Tensor* tensor = weights::find_tensor(stored, entry.key);
    if (tensor == nullptr) {
      fail(fmt::format("lack '{}'", entry.key));
    } else if (tensor->shape() != entry.shape) {
      fail(fmt::format("have '{}' of shape {}, but the model's is {}", entry.key,
                       plan::describe(tensor->shape()), plan::describe(entry.shape)));
    }
  }
  for (const auto& [name, tensor] : stored) {
    if (std::ranges::find(entries, name, &plan::StateEntry::key) == entries.end()) {
      fail(fmt::format("have '{}', which the model lacks", name));
    }
  }
}

class Checker {
 public:
  explicit Checker(const Field& request) : request_(request) {}

  void check(const Field& trainer) {
    const auto gpus = request_.find("gpus");
    const bool has_gpu = gpus && (gpus->json() == "auto" ? kBuiltWithCuda : gpus->number() > 0);
    const Recipe recipe = Recipe::parse(trainer, has_gpu);
    if (has_gpu) require_cuda_build(trainer);
    if (!data_) load(recipe);

    // A sweep has one preprocessing.json, and its trials' losses are compared.
    const LossSettings settings = recipe.loss_for(*data_);
    Json loss = {settings.kind, settings.delta};
    if (settings.task() == data_->preprocessing.task)
      loss.push_back(settings.weights_for(data_->preprocessing, data_->fold(0).train));
    if (loss_identity_.is_null()) loss_identity_ = loss;
    if (loss != loss_identity_) {
      trainer.find("loss").value_or(trainer).fail("loss must be the same in every trial.");
    }
    if (recipe.dataset_options().integer_inputs != data_->preprocessing.integer_inputs) {
      recipe.model.fail("either every trial's model starts with an embedding, or none does.");
    }
    if (recipe.data_identity() != data_identity_) {
      recipe.data.fail("of data's settings, only samples_per_epoch may differ between trials.");
    }
    const plan::Model model = recipe.plan_for(*data_);
    if (const auto file = request_.find("init_weights")) {
      require_weights_fit(recipe, model, file->text());
    }
  }

  Json findings() const {
    Json files = Json::array();
    for (const Path& file : data_->files) files.push_back(file.string());
    Json columns = Json::array();
    for (const auto& [name, use, detail] : data_->report.columns)
      columns.push_back({{"name", name}, {"use", use}, {"detail", detail}});
    return {{"preprocessing", data_->preprocessing.to_json()},
            {"data_files", files},
            {"metrics", reported_metrics(*data_)},
            {"summary", data_->summary()},
            {"columns", columns},
            {"notes", data_->report.notes}};
  }

 private:
  void load(const Recipe& recipe) {
    DatasetOptions options = recipe.dataset_options();
    options.sweep_seed = request_.at("seed").json().get<std::uint64_t>();
    if (const auto earlier = request_.find("preprocessing")) {
      try {
        options.reuse = Preprocessing::from_json(earlier->json());
      } catch (const FieldError& error) {
        throw InputError("the initial weights' preprocessing.json: {}", error.what());
      }
    }
    data_ = Dataset::load(recipe.data, options);
    data_identity_ = recipe.data_identity();
  }

  Field request_;
  std::optional<Dataset> data_;
  Json data_identity_;
  Json loss_identity_;
};

Json refusal(std::size_t probe, const InputError& error) {
  const auto* located = dynamic_cast<const FieldError*>(&error);
  return {{"error",
           {{"probe", probe},
            {"pointer", located != nullptr ? located->pointer() : ""},
            {"message", error.what()},
            {"of_column", dynamic_cast<const ColumnError*>(&error) != nullptr}}}};
}

}  // namespace

Json check_trainers(const Json& request) {
  const Field root(request, "", "the request");
  const std::vector<Field> trainers = root.at("trainers").elements();
  if (trainers.empty()) root.at("trainers").expected("a list of one trainer section or more");
  Checker checker(root);
  for (std::size_t probe = 0; probe < trainers.size(); ++probe) {
    try {
      checker.check(Field(trainers[probe].json(), "", "trainer"));
    } catch (const InputError& error) {
      return refusal(probe, error);
    }
  }
  return checker.findings();
}

}  // namespace rung
