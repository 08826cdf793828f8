#include "trainer/builtin/recipe.h"

#include <limits>

namespace rung {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::max();
constexpr std::int64_t kMaxCount = std::int64_t{1} << 40;

// A section written as `name` or as `{type: name, option: value}`.
class Typed {
 public:
  Typed(const Field& field, const std::vector<std::string_view>& types)
      : field_(field), type_((field.json().is_string() ? field : field.at("type")).one_of(types)) {}

  const std::string& type() const { return type_; }

  void allow(std::vector<std::string_view> options) const {
    options.insert(options.begin(), "type");
    if (field_.json().is_object()) field_.allow_keys(options);
  }

  std::optional<Field> find(std::string_view option) const {
    return field_.json().is_object() ? field_.find(option) : std::nullopt;
  }

  // Each leaves `value` as it is if the option is absent.
  void read(std::string_view option, double& value, double high = kUnbounded) const {
    if (const auto found = find(option)) value = found->number(0, high);
  }
  void read(std::string_view option, bool& value) const {
    if (const auto found = find(option)) value = found->boolean();
  }

 private:
  Field field_;
  std::string type_;
};

Sgd parse_sgd(const Typed& section) {
  section.allow({"lr", "momentum", "dampening", "weight_decay", "nesterov"});
  Sgd sgd;
  section.read("lr", sgd.lr);
  section.read("momentum", sgd.momentum);
  section.read("dampening", sgd.dampening, 1);
  section.read("weight_decay", sgd.weight_decay);
  section.read("nesterov", sgd.nesterov);
  if (sgd.nesterov && (sgd.momentum == 0 || sgd.dampening != 0)) {
    section.find("nesterov")->fail("nesterov needs a momentum above 0, and no dampening.");
  }
  return sgd;
}

double parse_beta(const Field& field) {
  if (field.number(0) >= 1) field.expected("below 1");
  return field.number();
}

template <typename AdamOptions>
AdamOptions parse_adam(const Typed& section) {
  section.allow({"lr", "betas", "eps", "weight_decay", "amsgrad"});
  AdamOptions adam;
  section.read("lr", adam.lr);
  section.read("eps", adam.eps);
  section.read("weight_decay", adam.weight_decay);
  section.read("amsgrad", adam.amsgrad);
  if (const auto betas = section.find("betas")) {
    const std::vector<Field> pair = betas->elements();
    if (pair.size() != 2) betas->expected("two numbers, such as [0.9, 0.999]");
    adam.betas = {parse_beta(pair[0]), parse_beta(pair[1])};
  }
  return adam;
}

Algorithm parse_optimizer(const Field& field) {
  const Typed section(field, {"adamw", "adam", "sgd"});
  if (section.type() == "sgd") return parse_sgd(section);
  if (section.type() == "adam") return parse_adam<Adam>(section);
  return parse_adam<AdamW>(section);
}

Schedule parse_schedule(const Field& field) {
  const Typed section(field, {"constant", "cosine", "step"});
  Schedule schedule;
  if (section.type() == "cosine") {
    section.allow({"warmup_epochs", "epochs", "final_factor"});
    schedule.kind = Schedule::Kind::kCosine;
    if (const auto epochs = section.find("epochs")) schedule.epochs = epochs->integer(1, kMaxCount);
    section.read("final_factor", schedule.final_factor, 1);
  } else if (section.type() == "step") {
    section.allow({"warmup_epochs", "step_size", "gamma"});
    schedule.kind = Schedule::Kind::kStep;
    const auto step_size = section.find("step_size");
    if (!step_size)
      field.fail("a step schedule needs step_size; write {type: step, step_size: 3}.");
    schedule.step_size = static_cast<int>(step_size->integer(1, std::numeric_limits<int>::max()));
    section.read("gamma", schedule.gamma);
  } else {
    section.allow({"warmup_epochs"});
  }
  section.read("warmup_epochs", schedule.warmup_epochs, kMaxCount);
  return schedule;
}

// Nothing stands for the trial's own device.
std::optional<c10::Device> parse_device(const Field& field, bool has_gpu) {
  const std::string device = field.one_of({"auto", "cpu", "cuda"});
  if (device == "cpu") return at::kCPU;
  if (device == "cuda" && !has_gpu) {
    field.fail("device is cuda, but trials get no GPU; add resources: {gpus: 1}, or use auto.");
  }
  return std::nullopt;
}

FitOptions parse_fit(const Field& trainer, bool has_gpu) {
  FitOptions fit;
  if (const auto field = trainer.find("optimizer")) fit.optimizer = parse_optimizer(*field);
  if (const auto field = trainer.find("schedule")) fit.schedule = parse_schedule(*field);
  if (const auto field = trainer.find("batch_size")) fit.batch_size = field->integer(1, kMaxCount);
  if (const auto field = trainer.find("shuffle")) fit.shuffle = field->boolean();
  if (const auto field = trainer.find("device")) fit.device = parse_device(*field, has_gpu);
  if (const auto field = trainer.at("data").find("samples_per_epoch")) {
    fit.samples_per_epoch = field->integer(1, kMaxCount);
  }
  if (const auto field = trainer.find("stop_epoch")) {
    fit.stop_epoch = static_cast<int>(field->integer(1, std::numeric_limits<int>::max()));
  }
  if (const auto field = trainer.find("clip_grad_norm")) {
    if (field->number() <= 0) field->expected("above 0; leave it out for no clipping");
    fit.clip_grad_norm = field->number();
  }
  if (const auto field = trainer.find("precision")) {
    if (field->one_of({"float32", "bfloat16"}) == "bfloat16") fit.precision = Precision::kBfloat16;
  }
  if (const auto field = trainer.find("transport")) {
    if (field->one_of({"auto", "gloo"}) == "gloo") fit.transport = Transport::kGloo;
  }
  return fit;
}

// The layer that a user would edit to change the output: the last that has a say in its shape.
const plan::Layer& output_layer(const plan::Model& model) {
  const auto found =
      std::find_if(model.layers.rbegin(), model.layers.rend(), [](const auto& layer) {
        return layer.input != layer.output || std::holds_alternative<plan::Linear>(layer.operation);
      });
  return found == model.layers.rend() ? model.layers.back() : *found;
}

void require_output(const plan::Model& model, const Preprocessing& data) {
  const bool classes = data.task == Task::kClasses;
  const plan::Sizes wanted = classes ? plan::Sizes{data.classes} : data.target_shape;
  if (model.output() == wanted) return;
  const std::string ending = fmt::format("{{linear: {}}}", plan::element_count(wanted));
  throw FieldError(output_layer(model).pointer,
                   fmt::format("the model's output has shape {}, but the data has {}; {}.",
                               plan::describe(model.output()),
                               classes ? fmt::format("{} classes", data.classes)
                                       : "targets of shape " + plan::describe(wanted),
                               wanted.size() > 1 ? fmt::format("end it with {}, {{reshape: {}}}",
                                                               ending, plan::describe(wanted))
                               : model.output().size() > 1
                                   ? "put flatten before the linear layers, and end with " + ending
                                   : "end it with " + ending));
}

}  // namespace

Recipe Recipe::parse(const Field& trainer, bool has_gpu) {
  trainer.allow_keys({"data", "model", "loss", "optimizer", "schedule", "clip_grad_norm",
                      "batch_size", "shuffle", "device", "precision", "transport", "fast_step",
                      "stop_epoch"});
  const auto loss = trainer.find("loss");
  const auto fast_step = trainer.find("fast_step");
  return {.data = trainer.at("data"),
          .model = trainer.at("model"),
          .named_loss = loss ? std::optional(LossSettings::parse(*loss)) : std::nullopt,
          .fit = parse_fit(trainer, has_gpu),
          .fast_step = !fast_step || fast_step->boolean()};
}

DatasetOptions Recipe::dataset_options() const {
  return {.task = named_loss.value_or(LossSettings()).task(),
          .integer_inputs = plan::has_embedding(model),
          .task_is_open = !named_loss};
}

LossSettings Recipe::loss_for(const Dataset& dataset) const {
  using enum LossSettings::Kind;
  return named_loss.value_or(
      LossSettings{dataset.preprocessing.task == Task::kRegression ? kMse : kCrossEntropy});
}

Json Recipe::data_identity() const {
  Json identity = data.json();
  identity.erase("samples_per_epoch");
  return identity;
}

plan::Model Recipe::plan_for(const Dataset& dataset) const {
  const Preprocessing& layout = dataset.preprocessing;
  plan::Model planned = plan::parse_model(model, layout.input_shape, layout.output_size());
  if (const plan::Layer* layer = planned.embedding()) {
    const std::int64_t size = std::get<plan::Embedding>(layer->operation).num_embeddings;
    if (dataset.largest_input >= size) {
      throw FieldError(
          layer->pointer,
          fmt::format("num_embeddings is {}, but the data holds the index {}; use {} or more.",
                      size, dataset.largest_input, dataset.largest_input + 1));
    }
  }
  require_output(planned, layout);
  return planned;
}

}  // namespace rung
