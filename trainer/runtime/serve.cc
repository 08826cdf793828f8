// rung::main: the life of a rank's process.

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <malloc.h>
#include <poll.h>
#include <torch/cuda.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "base/console.h"
#include "base/text.h"
#include "trainer/runtime/attempt.h"

namespace rung {
namespace {

// Stands in for the worker in a process that none started. It gives one trial, prints the metrics,
// and asks for no checkpoints.
class StandaloneChannel : public Channel {
 public:
  explicit StandaloneChannel(Standalone trial) : trial_(std::move(trial)) {}

  void send(const Json& message) override {
    if (message.at("type") == "hello") {
      reply_ = {{"type", "trial"},  {"trial", 0},
                {"attempt", 1},     {"config", trial_.config},
                {"seed", 0},        {"sweep_seed", 0},
                {"epoch", 0},       {"max_epochs", trial_.max_epochs},
                {"sweep_dir", "."}, {"device", "cpu"},
                {"rank", 0},        {"world_size", 1},
                {"local_rank", 0},  {"local_world_size", 1},
                {"num_nodes", 1}};
    } else if (message.at("type") == "report") {
      const int epoch = message.at("epoch");
      fmt::print("epoch {}: {}\n", epoch, printable(to_text(message.at("metrics"))));
      reply_ = {{"type", "decision"}, {"action", epoch < trial_.max_epochs ? "continue" : "stop"}};
    } else if (message.at("type") == "warning") {
      tell_user(message.at("text").get<std::string>());
    }
  }

  Json receive() override {
    if (reply_.is_null()) throw WorkerGone();
    return std::exchange(reply_, nullptr);
  }

 private:
  Standalone trial_;
  Json reply_;
};

void tune_process() {
  // Adam's moments for dead units decay into denormals, which are many times slower. Threads that
  // LibTorch starts later inherit the setting.
  at::Context::setFlushDenormal(true);
#ifdef __GLIBC__
  // Otherwise each step's large tensors go back to the kernel, and are faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
#endif
}

void flush_output() {
  std::cout.flush();
  std::fflush(nullptr);
}

void require_device(c10::Device device) {
  if (!device.is_cuda()) return;
  const auto count = torch::cuda::device_count();
  if (count > 0 && device.index() < count) return;
  throw Error(
      "this trial was given {}, but LibTorch finds {}; use a CUDA build of LibTorch and a working "
      "driver, or set resources.gpus to 0",
      device.str(), counted(count, "GPU"));
}

void run_attempt(Attempt& attempt, const std::function<void(Trial&)>& train) {
  for (const auto& [name, value] : attempt.field("environment").items()) {
    setenv(name.c_str(), (value.is_string() ? value.get<std::string>() : to_text(value)).c_str(),
           1);
  }
  Trial trial(attempt);
  require_device(trial.device());
  // On a GPU, two runs differ unless they are asked not to.
  if (attempt.field("audit") == true && trial.device().is_cuda()) {
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
  }
  const c10::DeviceGuard current_device(trial.device());
  at::manual_seed(trial.seed());
  train(trial);
  attempt.conclude();
}

// Its `error` is one line.
Json failure_with_traceback(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string text = from_torch ? from_torch->what_without_backtrace() : error.what();
  Json message = failure_message(error);
  message["error"] = text.substr(0, text.find('\n'));
  if (message["error"] != error.what()) message["traceback"] = error.what();
  return message;
}

}  // namespace

int main(const std::function<void(Trial&)>& train, const Standalone& standalone) {
  tune_process();
  std::optional<WorkerChannel> worker = WorkerChannel::inherited();
  StandaloneChannel stand_in(standalone);
  Channel& channel = worker ? static_cast<Channel&>(*worker) : stand_in;
  Groups groups;
  int status = EXIT_SUCCESS;
  serve_trials(channel, [&](Json assignment) {
    Attempt attempt(std::move(assignment), channel, groups);
    Json outcome = {{"type", "done"}};
    try {
      run_attempt(attempt, train);
    } catch (const WorkerGone&) {
      throw;
    } catch (const RankLost& error) {
      // Saying `failed` would forbid a retry. The worker should hear first of the rank at fault,
      // and then ends this process.
      tell_user(error.what());
      pollfd closed{.fd = worker ? worker->socket().descriptor() : -1, .events = POLLRDHUP};
      poll(&closed, 1, /*timeout=*/2000);
      status = EXIT_FAILURE;
      throw WorkerGone();
    } catch (const std::exception& error) {
      outcome = failure_with_traceback(error);
      tell_user(outcome.at("error").get<std::string>());
      status = EXIT_FAILURE;
    }
    flush_output();
    return outcome;
  });
  return status;
}

}  // namespace rung
