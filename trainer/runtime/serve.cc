// rung::main: the life of a rank's process.

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <malloc.h>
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

constexpr int kProtocolVersion = 1;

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

Json failure_message(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string text = from_torch ? from_torch->what_without_backtrace() : error.what();
  Json message = {{"type", "failed"}, {"error", text.substr(0, text.find('\n'))}};
  if (message["error"] != error.what()) message["traceback"] = error.what();
  if (dynamic_cast<const StorageError*>(&error) != nullptr) message["storage"] = true;
  return message;
}

}  // namespace

int main(const std::function<void(Trial&)>& train, const Standalone& standalone) {
  tune_process();
  const std::unique_ptr<Channel> channel = open_channel(standalone);
  Groups groups;
  int status = EXIT_SUCCESS;
  try {
    channel->send({{"type", "hello"}, {"protocol", kProtocolVersion}});
    while (true) {
      Attempt attempt(channel->receive(), *channel, groups);
      Json outcome = {{"type", "done"}};
      try {
        run_attempt(attempt, train);
      } catch (const WorkerGone&) {
        throw;
      } catch (const RankLost& error) {
        // Saying `failed` would forbid a retry. The worker should hear first of the rank at fault.
        tell_user(error.what());
        channel->linger(std::chrono::seconds(2));
        return EXIT_FAILURE;
      } catch (const std::exception& error) {
        outcome = failure_message(error);
        tell_user(outcome.at("error").get<std::string>());
        status = EXIT_FAILURE;
      }
      flush_output();
      channel->send(outcome);
    }
  } catch (const WorkerGone&) {
    return status;
  }
}

}  // namespace rung
