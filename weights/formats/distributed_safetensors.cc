#include "weights/formats/distributed_safetensors.h"

#include <algorithm>
#include <map>

#include "weights/formats/chunks.h"
#include "weights/formats/json_values.h"
#include "weights/formats/safetensors.h"

namespace rung::weights {
namespace {

using ChunksByName = std::map<std::string_view, std::vector<Chunk>>;

void add_chunks_of(const Bytes& file, ChunksByName& chunks, Checkpoint& checkpoint) {
  const Value& tensors = *read_safetensors(file, checkpoint);
  Graph scratch;
  const Value* note = safetensors_note(file.view, "DCP_SHARDING_INFO", scratch);
  if (note == nullptr) {
    throw InputError(
        "it does not say where its tensors belong, so torch.distributed.checkpoint did not write "
        "it; name a file instead of the folder.");
  }
  std::map<std::string_view, const Value*> offsets;
  for (const auto& [name, place] :
       read_json_values(note->as_text(), "its DCP_SHARDING_INFO", scratch)->entries) {
    offsets[name->text] = place->find("saved_offsets");
  }
  for (const auto& [name, value] : tensors.entries) {
    const Value* start = offsets[name->text];
    if (start == nullptr) throw InputError("it gives no saved_offsets for '{}'.", name->text);
    chunks[name->text].push_back({start->as_shape(), *value->tensor});
  }
}

// No file records the whole shape, which is therefore taken to end where the chunks do.
Tensor join_to_their_extent(std::vector<Chunk> chunks, Graph& graph) {
  Tensor first = chunks.front().tensor;
  std::erase_if(chunks, [](const Chunk& chunk) { return chunk.tensor.element_count() == 0; });
  if (chunks.empty()) return first;
  Shape shape(first.shape().size());
  for (const Chunk& chunk : chunks) {
    if (chunk.tensor.dtype() != first.dtype() ||
        !chunk.lies_within(Shape(shape.size(), INT64_MAX))) {
      throw InputError("the chunk at {} is unlike the others; the files are from different saves.",
                       format_shape(chunk.offsets));
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = std::max(shape[axis], chunk.offsets[axis] + chunk.tensor.shape()[axis]);
    }
  }
  return join_chunks(chunks, shape, graph);
}

}  // namespace

std::vector<Path> safetensors_of_ranks(const Path& folder) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("shard-") && name.ends_with(".safetensors")) files.push_back(entry.path());
  }
  std::ranges::sort(files);  // The ranks' numbers are padded with zeros.
  return files;
}

Value* read_distributed_safetensors(const std::vector<Path>& files, Checkpoint& checkpoint) {
  ChunksByName chunks;
  for (const Path& file : files) {
    const Bytes bytes = checkpoint.map(file);
    naming_file(file.filename(), [&] { add_chunks_of(bytes, chunks, checkpoint); });
  }
  Graph& graph = checkpoint.graph;
  Value* root = graph.dict();
  for (auto& [name, parts] : chunks) {
    try {
      Value* whole = graph.tensor(join_to_their_extent(std::move(parts), graph));
      root->entries.emplace_back(graph.text(std::string(name)), whole);
    } catch (const InputError& error) {
      throw InputError("'{}': {}", name, error.what());
    }
  }
  checkpoint.format = "distributed";
  return root;
}

}  // namespace rung::weights
