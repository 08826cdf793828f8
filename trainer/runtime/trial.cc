#include "rung/trial.h"

#include <torch/cuda.h>

#include "base/cadence.h"
#include "trainer/runtime/attempt.h"

namespace rung {

int Epochs::Iterator::operator*() const { return attempt->epoch(); }

Epochs::Iterator& Epochs::Iterator::operator++() {
  attempt->next_epoch();
  return *this;
}

bool Epochs::Iterator::operator==(std::default_sentinel_t /*end*/) const {
  return !attempt->looping();
}

Epochs::~Epochs() { attempt_->leave_loop(); }

const Json& Trial::config() const { return attempt_->field("config"); }
const Json& Trial::trainer() const { return attempt_->field("trainer"); }
std::int64_t Trial::id() const { return attempt_->field("trial"); }
int Trial::repeat() const {
  const Json& number = attempt_->field("repeat");
  return number.is_null() ? 0 : number.get<int>();
}
std::uint64_t Trial::seed() const { return attempt_->field("seed"); }
std::uint64_t Trial::sweep_seed() const { return attempt_->field("sweep_seed"); }
int Trial::max_epochs() const { return attempt_->field("max_epochs"); }

std::optional<std::int64_t> Trial::step_due(int epoch) const {
  const Json& every = attempt_->field("report_every");
  if (every.is_null()) return std::nullopt;
  return Cadence{every, attempt_->field("sweep_max_steps")}.due(epoch);
}

c10::Device Trial::device() const {
  const c10::Device given(attempt_->field("device").get<std::string>());
  const bool does_without =
      given.is_cuda() && attempt_->field("gpu_optional") == true && !torch::cuda::is_available();
  return does_without ? at::kCPU : given;
}
int Trial::rank() const { return attempt_->placement().rank; }
int Trial::world_size() const { return attempt_->placement().size; }
int Trial::local_rank() const { return attempt_->field("local_rank"); }
int Trial::local_world_size() const { return attempt_->placement().local_size; }
int Trial::num_nodes() const { return attempt_->placement().hosts; }
Path Trial::sweep_dir() const { return attempt_->field("sweep_dir").get<std::string>(); }
std::optional<Path> Trial::resume_dir() const { return attempt_->path("resume_dir"); }
bool Trial::finished() const { return attempt_->finished(); }

Group& Trial::group(c10::Device device, Transport transport) {
  return attempt_->groups().join(attempt_->placement(), device, transport);
}

Epochs Trial::epochs(torch::nn::Module& model, std::vector<State> state) {
  attempt_->begin_loop(model, std::move(state));
  return Epochs(*attempt_);
}

Metrics Trial::report(const std::map<std::string, Mean>& metrics) {
  return attempt_->report(metrics);
}

Metrics Trial::report(const Metrics& metrics, std::int64_t samples) {
  std::map<std::string, Mean> means;
  for (const auto& [name, value] : metrics) means[name] = {value, samples};
  return report(means);
}

void Trial::warn(const std::string& text) { attempt_->warn(text); }

}  // namespace rung
