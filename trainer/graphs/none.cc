#include "trainer/graphs/graphs.h"

namespace rung::graphs {

bool available(c10::Device /*device*/) { return false; }

std::int64_t free_memory(c10::Device /*device*/) { return 0; }

void rehearse(c10::Device /*device*/, const std::function<void()>& /*work*/) {}

std::function<void()> capture(c10::Device /*device*/, const std::function<void()>& /*work*/) {
  return {};
}

}  // namespace rung::graphs
