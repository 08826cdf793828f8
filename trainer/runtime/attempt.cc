#include "trainer/runtime/attempt.h"

#include <ATen/Context.h>

#include "base/random.h"

namespace rung {
namespace {

constexpr const char* kWeightsFile = "weights.pt";
constexpr const char* kStateFile = "state.pt";

std::optional<Path> path_in(const Json& message, const char* name) {
  const auto found = message.find(name);
  if (found == message.end() || found->is_null()) return std::nullopt;
  return Path(found->get<std::string>());
}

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
    : assignment_(std::move(assignment)),
      placement_(placement_of(assignment_)),
      channel_(channel),
      groups_(groups),
      epoch_(assignment_.at("epoch")),
      checkpoint_dir_(path("checkpoint_dir")) {}

const Json& Attempt::field(const char* name) const {
  static const Json kAbsent;
  const auto found = assignment_.find(name);
  return found == assignment_.end() ? kAbsent : *found;
}

std::optional<Path> Attempt::path(const char* name) const { return path_in(assignment_, name); }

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
  ++epoch_;
  stage_ = Stage::kTraining;
  at::manual_seed(mix_seed(mix_seed(field("seed").get<std::uint64_t>(), epoch_), placement_.rank));
}

Metrics Attempt::report(const std::map<std::string, Mean>& metrics) {
  if (stage_ != Stage::kTraining) {
    throw Error("call trial.report() once in each pass of the loop over trial.epochs()");
  }
  if (const Json& wanted = field("metric"); wanted.is_string() && !metrics.contains(wanted)) {
    throw Error(
        "the report of epoch {} lacks {}, the sweep's metric; report it, or change `metric`",
        epoch_, to_text(wanted));
  }
  reported_ = reduce(metrics);
  if (saves()) save_tensors(state_dict(*model_), *checkpoint_dir_ / kWeightsFile);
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
  Json request = {{"type", "reduce"}, {"epoch", epoch_}, {"metrics", Json::object()}};
  for (const auto& [name, mean] : metrics) {
    request["metrics"][name] = {{"value", number_to_json(mean.value)}, {"samples", mean.samples}};
  }
  if (epoch_ == field("epoch").get<int>() + 1) request["fingerprint"] = fingerprint(*model_);
  const Json reply = exchange(request, "reduced");
  skips_checkpoint_ = reply.value("checkpoint", "yes") == "no";
  for (const auto& [name, value] : reply.at("metrics").items()) {
    means[name] = number_from_json(value);
  }
  return means;
}

Json Attempt::commit(bool last) {
  if (saves() && !state_.empty()) {
    NamedTensors all;
    for (const State& state : state_) {
      for (const auto& [key, tensor] : state.save())
        all.emplace_back(state.name + '/' + key, tensor);
    }
    save_tensors(all, *checkpoint_dir_ / kStateFile);
  }
  Json message = {{"type", "report"}, {"epoch", epoch_}, {"metrics", Json::object()}};
  for (const auto& [name, value] : reported_) message["metrics"][name] = number_to_json(value);
  if (last) message["last"] = true;
  return exchange(message, "decision");
}

void Attempt::next_epoch() {
  if (stage_ != Stage::kReported) {
    throw Error("epoch {} ended without a report; call trial.report() inside the loop", epoch_);
  }
  const Json decision = commit(/*last=*/false);
  if (decision.at("action") == "continue") {
    checkpoint_dir_ = path_in(decision, "checkpoint_dir");
    begin_epoch();
  } else {
    stage_ = decision.at("action") == "pause" ? Stage::kPaused : Stage::kFinished;
  }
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

Json Attempt::exchange(const Json& message, std::string_view reply_type) {
  channel_.send(message);
  Json reply = channel_.receive();
  if (reply.value("type", "") != reply_type) {
    throw Error("expected '{}' from the worker, but got {}", reply_type, to_text(reply));
  }
  return reply;
}

}  // namespace rung
