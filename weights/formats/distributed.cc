#include "weights/formats/distributed.h"

#include <algorithm>
#include <map>

#include "weights/concatenate.h"
#include "weights/formats/rebuild.h"
#include "weights/formats/sharded.h"
#include "weights/pickle/unpickler.h"

namespace rung::weights {
namespace {

struct Chunk {
  Shape offsets;
  Tensor tensor;
};

// Joins chunks that already agree along the axes before `axis`: cuts them into bands wherever one
// starts or ends, and joins each band along the later axes.
Tensor join_chunks(const std::vector<Chunk>& chunks, const Shape& shape, std::size_t axis,
                   Graph& graph) {
  if (chunks.empty()) throw InputError("its chunks leave a gap; a rank's part was never saved.");
  if (axis == shape.size()) return chunks.front().tensor;  // Any others are replicas.
  std::map<std::int64_t, std::vector<Chunk>> bands{{0, {}}, {shape[axis], {}}};
  for (const auto& [offsets, tensor] : chunks) {
    bands.try_emplace(offsets[axis]);
    bands.try_emplace(offsets[axis] + tensor.shape()[axis]);
  }
  for (const auto& [offsets, tensor] : chunks) {
    const std::int64_t end = offsets[axis] + tensor.shape()[axis];
    for (auto band = bands.find(offsets[axis]); band->first < end; ++band) {
      graph.charge_bytes(sizeof(Chunk) * shape.size());
      const std::int64_t length = std::next(band)->first - band->first;
      band->second.push_back({offsets, tensor.narrow(axis, band->first - offsets[axis], length)});
    }
  }
  bands.erase(shape[axis]);
  std::vector<Tensor> pieces;
  pieces.reserve(bands.size());
  for (const auto& [start, band] : bands) {
    pieces.push_back(join_chunks(band, shape, axis + 1, graph));
  }
  for (const Tensor& piece : pieces) {
    if (axis > 0 && piece.is_computed()) {
      graph.charge_bytes(piece.byte_count());  // Joined in memory.
    }
  }
  return concatenate(std::move(pieces), axis);
}

class DistributedReader {
 public:
  DistributedReader(const Value& metadata, Path folder, Checkpoint& checkpoint)
      : metadata_(&metadata), folder_(std::move(folder)), checkpoint_(&checkpoint) {
    for (const auto& [index, place] : metadata.required_attribute("storage_data").entries) {
      const Value* offsets = index->attribute("offset");
      const bool whole = offsets == nullptr || offsets->is(Value::Kind::kNone);
      places_[{index->required_attribute("fqn").as_text(), whole ? Shape() : offsets->as_shape()}] =
          place;
    }
    if (const Value* paths = metadata.attribute("planner_data")) {
      for (const auto& [name, path] : paths->entries) paths_[name->text] = path;
    }
  }

  Value* read() {
    Value* root = checkpoint_->graph.dict();
    for (const auto& [key, description] :
         metadata_->required_attribute("state_dict_metadata").entries) {
      const std::string_view name = key->as_text();
      try {
        const bool is_tensor = description->attribute("chunks") != nullptr;
        slot(root, name) = is_tensor ? read_tensor(name, *description) : read_part(name, {});
      } catch (const InputError& error) {
        throw InputError("'{}': {}", name, error.what());
      }
    }
    return root;
  }

 private:
  // Where a flattened name stood in the dict that was saved.
  Value*& slot(Value*& root, std::string_view name) {
    const auto path = paths_.find(name);
    if (path == paths_.end() || path->second->items.empty()) {
      return child(root, {.kind = Value::Kind::kText, .text = name});
    }
    check_nesting(static_cast<int>(path->second->items.size()));
    Value** place = &root;
    for (const Value* step : path->second->items) place = &child(*place, *step);
    return *place;
  }

  // Makes `parent` a list or a dict, as the step demands, if it is nothing yet.
  Value*& child(Value*& parent, const Value& step) {
    Graph& graph = checkpoint_->graph;
    const auto kind = step.is(Value::Kind::kInteger) ? Value::Kind::kList : Value::Kind::kDict;
    if (parent->is(Value::Kind::kNone)) parent = graph.add({.kind = kind});
    if (!parent->is(kind)) parent->expected("a container");
    if (kind == Value::Kind::kList) {
      const auto index = static_cast<std::uint64_t>(step.integer);
      while (parent->items.size() <= index) parent->items.push_back(graph.none());
      return parent->items[index];
    }
    const auto [known, is_new] =
        positions_.try_emplace({parent, step.as_text()}, parent->entries.size());
    if (is_new) parent->entries.emplace_back(graph.text(std::string(step.text)), graph.none());
    return parent->entries[known->second].second;
  }

  Value* read_tensor(std::string_view name, const Value& description) {
    const Shape shape = description.required_attribute("size").as_shape();
    const Value& properties = description.required_attribute("properties");
    const Value* named = properties.attribute("dtype");
    if (properties.state == nullptr) properties.expected("a tensor's properties");
    const Dtype dtype = dtype_named_by(named != nullptr ? *named : properties.state->item(0));
    Graph& graph = checkpoint_->graph;
    if (std::ranges::count(shape, 0) > 0) return graph.tensor(Tensor(dtype, shape, ""));

    std::vector<Chunk> chunks;
    std::string_view device;
    for (const Value* chunk : description.required_attribute("chunks").items) {
      const Shape offsets = chunk->required_attribute("offsets").as_shape();
      const Shape sizes = chunk->required_attribute("sizes").as_shape();
      if (std::ranges::count(sizes, 0) > 0) continue;
      const Value& part = *read_part(name, offsets);
      if (!part.is(Value::Kind::kTensor)) part.expected("a tensor");
      bool fits = part.tensor->dtype() == dtype && part.tensor->shape() == sizes &&
                  sizes.size() == shape.size() && offsets.size() == shape.size();
      for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
        fits = offsets[axis] >= 0 && offsets[axis] <= shape[axis] &&
               sizes[axis] <= shape[axis] - offsets[axis];
      }
      if (!fits) {
        throw InputError(
            "the chunk at {} is not as .metadata describes it; the files are from different saves.",
            format_shape(offsets));
      }
      if (part.tensor->is_computed()) graph.charge_bytes(part.tensor->byte_count());
      chunks.push_back({offsets, part.tensor->in_memory()});
      device = part.text;
    }
    Value* value = graph.tensor(join_chunks(chunks, shape, 0, graph));
    value->text = device;
    return value;
  }

  // Each part is a whole torch.save file within a .distcp file.
  Value* read_part(std::string_view name, const Shape& offsets) {
    const auto found = places_.find({name, offsets});
    if (found == places_.end()) {
      throw InputError("no file is listed for its chunk at {}.", format_shape(offsets));
    }
    const Value& place = *found->second;
    const Value* transforms = place.attribute("transform_descriptors");
    if (transforms != nullptr && !transforms->items.empty()) {
      throw InputError("it was saved through the extension {}, which rung cannot undo.",
                       transforms->item(0).text);
    }
    const std::string_view file_name = place.required_attribute("relative_path").as_text();
    const auto [file, is_new] = files_.try_emplace(file_name);
    if (is_new) file->second = map_member(file_name, folder_, *checkpoint_);
    const Bytes& bytes = file->second;
    return naming_file(file_name, [&] {
      ByteReader in(bytes.view, "the data");
      in.skip(place.required_attribute("offset").as_integer());
      return read_contents(bytes.part(in.take(place.required_attribute("length").as_integer())),
                           *checkpoint_);
    });
  }

  const Value* metadata_;
  Path folder_;
  Checkpoint* checkpoint_;
  std::map<std::pair<std::string_view, Shape>, const Value*> places_;
  std::map<std::string_view, const Value*> paths_;
  std::map<std::string_view, Bytes> files_;
  std::map<std::pair<const Value*, std::string_view>, std::size_t> positions_;
};

}  // namespace

bool is_distributed_metadata(std::string_view pickle) {
  return pickle.substr(0, 64).find("torch.distributed.checkpoint.metadata") != pickle.npos;
}

Value* read_distributed(std::string_view metadata, const Path& folder, Checkpoint& checkpoint) {
  Graph scratch;  // The classes of the metadata are no part of what was saved.
  ByteReader in(metadata, "the pickle");
  Value* root = DistributedReader(*unpickle(in, scratch), folder, checkpoint).read();
  checkpoint.format = "distributed";
  return root;
}

}  // namespace rung::weights
