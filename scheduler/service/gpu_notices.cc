#include "scheduler/service/gpu_notices.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace rung {
namespace {

// "0, 1 (NVIDIA H100, 79.2 GiB each); 2 (NVIDIA T4, 14.6 GiB)".
std::string list_of_gpus(const v1::Hello& hello) {
  std::vector<std::string> kinds, names;
  for (int i = 0; i < hello.gpus_size(); ++i) {
    const v1::Gpu& gpu = hello.gpus(i);
    names.push_back(gpu.name());
    if (i + 1 < hello.gpus_size() && hello.gpus(i + 1).model() == gpu.model()) continue;
    const std::string size = gpu.memory() == 0
                                 ? "memory unknown"
                                 : format_bytes(gpu.memory()) + (names.size() > 1 ? " each" : "");
    kinds.push_back(fmt::format("{} ({}{}{})", fmt::join(names, ", "), gpu.model(),
                                gpu.model().empty() ? "" : ", ", size));
    names.clear();
  }
  return joined(kinds, "; ");
}

std::string how_shared(const SweepSpec::Resources& resources, const v1::Ready& ready) {
  const bool has_mps = std::ranges::any_of(ready.usage().gpus(), [](const v1::Usage::OfGpu& gpu) {
    return gpu.mps() != v1::Usage::NO_MPS;
  });
  const std::string_view mps = has_mps ? " under MPS" : "";
  if (!resources.gpus)
    return fmt::format("Trials share a GPU{} while they fit and the sweep gets faster.", mps);
  if (*resources.gpus >= 1) return fmt::format("Each rank has {} to itself.", *resources.gpus);
  return fmt::format("Each rank has {} of one{}.", *resources.gpus, mps);
}

}  // namespace

std::vector<Notice> gpu_notices(const SweepSpec::Resources& resources, const v1::Hello& hello,
                                const v1::Ready& ready, bool are_given) {
  if (resources.gpus == 0) return {};
  if (!hello.gpu_fault().empty()) {
    return {fmt::format("trials on {} stay on the CPU, since {}", hello.host(), hello.gpu_fault())};
  }
  if (hello.gpus().empty()) return {};
  if (!are_given) {
    return {
        fmt::format("trials on {} stay on the CPU, since a trial's {} need a whole GPU each, and "
                    "there are too few: {}. "
                    "To have ranks share one, set resources.gpus to a fraction.",
                    hello.host(), counted(resources.ranks, "rank"), list_of_gpus(hello))};
  }
  std::vector<Notice> notices;
  notices.emplace_back(fmt::format("GPUs on {}: {}. {}", hello.host(), list_of_gpus(hello),
                                   how_shared(resources, ready)),
                       Notice::Kind::kProgress);
  if (!ready.mps_fault().empty()) {
    notices.push_back(
        fmt::format("going without MPS on {}, since {}", hello.host(), ready.mps_fault()));
  }
  return notices;
}

}  // namespace rung
