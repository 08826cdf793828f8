// A back end for trainer/graphs/graphs.h on the CPU, with what makes CUDA graphs hard to get right.
// It records each operator with its very arguments, so a replay reads and writes the same memory,
// keeps every number that the host passed, and skips all else that the host did.

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <fstream>

#include "trainer/graphs/graphs.h"

namespace rung::graphs {
namespace {

// Below autograd and autocast, and unused without Python.
constexpr c10::DispatchKey kKey = c10::DispatchKey::Fake;

struct Call {
  c10::OperatorHandle op;
  torch::jit::Stack arguments;
  torch::jit::Stack results;
};

std::vector<Call> tape;

void record(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK(op.schema().name() != "aten::_local_scalar_dense", "the host waited for the device");
  const auto last = [&](std::size_t count) {
    return torch::jit::Stack(stack->end() - static_cast<std::ptrdiff_t>(count), stack->end());
  };
  torch::jit::Stack arguments = last(op.schema().arguments().size());
  const c10::impl::ExcludeDispatchKeyGuard not_its_parts(kKey);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  op.callBoxed(stack);
  tape.push_back({op, std::move(arguments), last(op.schema().returns().size())});
}

void replay(const std::vector<Call>& calls) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  for (const auto& [op, arguments, results] : calls) {
    if (op.schema().name().starts_with("aten::empty")) continue;
    torch::jit::Stack stack = arguments;
    op.callBoxed(stack);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i].isTensor() || !results[i].toTensor().defined()) continue;
      const at::Tensor& place = results[i].toTensor();
      if (!place.is_alias_of(stack[i].toTensor())) place.copy_(stack[i].toTensor());
    }
  }
  std::ofstream("replays", std::ios::app) << '.';
}

}  // namespace

bool available(c10::Device /*device*/) { return true; }

std::int64_t free_memory(c10::Device /*device*/) { return 1 << 20; }

void rehearse(c10::Device device, const std::function<void()>& work) { capture(device, work); }

std::function<void()> capture(c10::Device /*device*/, const std::function<void()>& work) {
  torch::Library library(torch::Library::IMPL, "_", kKey, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&record>());
  const c10::impl::IncludeDispatchKeyGuard recording(kKey);
  tape.clear();
  work();
  return [calls = std::move(tape)] { replay(calls); };
}

}  // namespace rung::graphs
