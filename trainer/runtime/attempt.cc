#include "trainer/runtime/attempt.h"

#include <ATen/Context.h>

#include "base/random.h"

namespace rung {
namespace {

constexpr const char* kWeightsFile = "weights.pt";
constexpr const char* kStateFile = "state.pt";

Placement placement_of(const Json& assignment) {
  return {.rank = assignment.at("rank"),
          .size = assignment.at("world_size"),
          .local_size = assignment.at("local_world_size"),
          .hosts = assignment.at("num_nodes"),
          .name = fmt::format("{}/{}/{}", to_text(assignment.at("sweep_dir")),
                              to_text(assignment.at("trial")), to_text(assignment.at("attempt")))};
}

// Parameters only: buffers may differ between ranks.
std::string fingerprint(const torch::nn::Module& model) {
  std::uint64_t digest = 0;
  for (const auto& [name, tensor] : state_dict(model)) {
    if (!tensor.requires_grad()) continue;
    const at::Tensor values = tensor.detach().cpu().contiguous();
    const std::string_view bytes(static_cast<const char*>(values.data_ptr()), values.nbytes());
    digest = mix_seed(digest, std::hash<std::string_view>{}(bytes));
  }
  return fmt::format("{:016x}", digest);
}

}  // namespace

Attempt::Attempt(Json assignment, Channel& channel, Groups& groups)
    : channel_(channel),
      client_(channel, std::move(assignment)),
      writer_(channel, field("background_writing") == true),
      placement_(placement_of(client_.trial())),
      groups_(groups) {}

const Json& Attempt::field(const char* name) const {
  static const Json kAbsent;
  const auto found = client_.trial().find(name);
  return found == client_.trial().end() ? kAbsent : *found;
}

void Attempt::begin_loop(torch::nn::Module& model, std::vector<State> state) {
  if (stage_ != Stage::kBeforeLoop) throw Error("trial.epochs() was called twice in one trial");
  model_ = &model;
  state_ = std::move(state);
  restore();
  begin_epoch();
}

void Attempt::restore() {
  const std::optional<Path> checkpoint = path("resume_dir");
  if (!checkpoint) {
    if (const auto initial = path("init_weights")) load_weights(*model_, *initial);
    return;
  }
  load_weights(*model_, *checkpoint / kWeightsFile);
  if (state_.empty()) return;
  const NamedTensors saved = load_tensors(*checkpoint / kStateFile);
  for (const State& state : state_) {
    const std::string prefix = state.name + '/';
    NamedTensors own;
    for (const auto& [key, tensor] : saved) {
      if (key.starts_with(prefix)) own.emplace_back(key.substr(prefix.size()), tensor);
    }
    state.load(own);
  }
}

void Attempt::begin_epoch() {
  stage_ = Stage::kTraining;
  at::manual_seed(mix_seed(mix_seed(field("seed").get<std::uint64_t>(), epoch()), placement_.rank));
}

Metrics Attempt::report(const std::map<std::string, Mean>& metrics) {
  if (stage_ != Stage::kTraining) {
    throw Error("call trial.report() once in each pass of the loop over trial.epochs()");
  }
  if (const Json& wanted = field("metric"); wanted.is_string() && !metrics.contains(wanted)) {
    throw Error(
        "the report of epoch {} lacks {}, the sweep's metric; report it, or change `metric`",
        epoch(), to_text(wanted));
  }
  reported_ = reduce(metrics);
  if (saves()) writer_.save(state_dict(*model_), *client_.checkpoint_dir() / kWeightsFile);
  stage_ = Stage::kReported;
  return reported_;
}

Metrics Attempt::reduce(const std::map<std::string, Mean>& metrics) {
  Metrics means;
  if (placement_.size == 1 && field("sparse_checkpoints") != true) {
    for (const auto& [name, mean] : metrics) {
      if (mean.samples > 0) means[name] = mean.value;
    }
    return means;
  }
  Json request = {{"type", "reduce"}, {"epoch", epoch()}, {"metrics", Json::object()}};
  for (const auto& [name, mean] : metrics) {
    request["metrics"][name] = {{"value", number_to_json(mean.value)}, {"samples", mean.samples}};
  }
  if (epoch() == field("epoch").get<int>() + 1) request["fingerprint"] = fingerprint(*model_);
  const Json reply = client_.ask(request, "reduced");
  skips_checkpoint_ = reply.value("checkpoint", "yes") == "no";
  for (const auto& [name, value] : reply.at("metrics").items()) {
    means[name] = number_from_json(value);
  }
  return means;
}

TrialClient::Action Attempt::commit(bool last) {
  if (saves() && !state_.empty()) {
    NamedTensors all;
    for (const State& state : state_) {
      for (const auto& [key, tensor] : state.save())
        all.emplace_back(state.name + '/' + key, tensor);
    }
    writer_.save(all, *client_.checkpoint_dir() / kStateFile);
  }
  return client_.report(reported_, {{"last", last}, {"writing", writer_.start(epoch())}});
}

void Attempt::next_epoch() {
  if (stage_ != Stage::kReported) {
    throw Error("epoch {} ended without a report; call trial.report() inside the loop", epoch());
  }
  using enum TrialClient::Action;
  const TrialClient::Action action = commit(/*last=*/false);
  if (action == kContinue) return begin_epoch();
  stage_ = action == kPause ? Stage::kPaused : Stage::kFinished;
}

void Attempt::leave_loop() noexcept {
  if (!looping() || std::uncaught_exceptions() > 0) return;
  try {
    if (stage_ == Stage::kReported) commit(/*last=*/true);
    stage_ = Stage::kFinished;
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Attempt::conclude() const {
  if (failure_) std::rethrow_exception(failure_);
  if (stage_ == Stage::kBeforeLoop) {
    throw Error("the trial returned without training; call rung::fit, or loop over trial.epochs()");
  }
}

}  // namespace rung
