#include "weights/state_dict.h"

#include <fcntl.h>

#include <algorithm>

#include "base/lists.h"
#include "weights/checkpoint.h"
#include "weights/formats/torch_writer.h"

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
  Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  FileSink out(file, path);
  write_torch_zip(*root, out);
  file.close_after_writing(path);
}

StateDict read_state_dict(const Path& path) {
  const Checkpoint checkpoint = read_checkpoint(path);
  verify_checksums(checkpoint);
  const Value& root = *checkpoint.root;
  const bool flat =
      root.is_dict() && std::ranges::all_of(root.entries, [](const auto& entry) {
        return entry.first->is(Value::Kind::kText) && entry.second->is(Value::Kind::kTensor);
      });
  if (!flat) {
    throw InputError("{} is not a plain state dict; `rung weights convert` makes one of it.",
                     path.string());
  }
  return transformed(root.entries, [](const Value::Entry& entry) {
    return NamedTensor{std::string(entry.first->text), *entry.second->tensor};
  });
}

}  // namespace rung::weights
