#include "storage/weights/state_dict.h"

#include <fcntl.h>

#include <algorithm>

#include "storage/weights/formats/torch_writer.h"

namespace rung::weights {

const Tensor* find_tensor(const StateDict& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? nullptr : &found->tensor;
}

void write_state_dict(const Path& path, const StateDict& tensors) {
  Graph graph;
  Value* root = graph.ordered_dict();
  for (const auto& [name, tensor] : tensors) {
    root->entries.emplace_back(graph.text(name), graph.tensor(tensor));
  }
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  FileSink out(file, path);
  write_torch_zip(*root, out);
}

}  // namespace rung::weights
