#include "weights/formats/distributed.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/text.h"
#include "weights/formats/chunks.h"
#include "weights/formats/identify.h"
#include "weights/formats/rebuild.h"
#include "weights/formats/safetensors.h"
#include "weights/formats/sharded.h"
#include "weights/pickle/unpickler.h"

namespace rung::weights {
namespace {

std::optional<unsigned> rank_of_metadata(const Path& file) {
  const std::string stem = file.stem();
  if (!stem.starts_with("__") || file.extension() != ".metadata") return std::nullopt;
  return parse_number<unsigned>(stem.substr(2));
}

class DistributedReader {
 public:
  DistributedReader(Path folder, Checkpoint& checkpoint)
      : folder_(std::move(folder)), checkpoint_(&checkpoint) {}

  // Takes in what one metadata file lists. Its bytes must outlive the reader.
  void add_metadata(std::string_view pickle) {
    ByteReader in(pickle, "the pickle");
    const Value& metadata = *unpickle(in, scratch_);
    const std::size_t source = metadata_count_++;
    for (const auto& [index, place] : metadata.required_attribute("storage_data").entries) {
      const Value* offsets = index->attribute("offset");
      const bool whole = offsets == nullptr || offsets->is(Value::Kind::kNone);
      places_[{source, index->required_attribute("fqn").as_text(),
               whole ? Shape() : offsets->as_shape()}] = place;
    }
    if (const Value* paths = metadata.attribute("planner_data")) {
      for (const auto& [name, path] : paths->entries) paths_.try_emplace(name->text, path);
    }
    for (const auto& [key, description] :
         metadata.required_attribute("state_dict_metadata").entries) {
      std::vector<Description>& known = descriptions_[key->as_text()];
      if (known.empty()) names_.push_back(key->text);
      known.push_back({source, description});
    }
  }

  Value* read() {
    Value* root = checkpoint_->graph.dict();
    for (const std::string_view name : names_) {
      try {
        const Description& first = descriptions_[name].front();
        const bool is_tensor = first.value->attribute("chunks") != nullptr;
        slot(root, name) = is_tensor ? read_tensor(name) : read_part(first.source, name, {});
      } catch (const InputError& error) {
        throw InputError("'{}': {}", name, error.what());
      }
    }
    checkpoint_->format = "distributed";
    return root;
  }

 private:
  // What one metadata file says of a name.
  struct Description {
    std::size_t source;
    const Value* value;
  };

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

  Value* read_tensor(std::string_view name) {
    const Value& first = *descriptions_[name].front().value;
    const Shape shape = first.required_attribute("size").as_shape();
    const Value& properties = first.required_attribute("properties");
    const Value* named = properties.attribute("dtype");
    if (properties.state == nullptr) properties.expected("a tensor's properties");
    const Dtype dtype = dtype_named_by(named != nullptr ? *named : properties.state->item(0));
    Graph& graph = checkpoint_->graph;
    if (std::ranges::count(shape, 0) > 0) return graph.tensor(Tensor(dtype, shape, ""));

    std::vector<Chunk> chunks;
    std::vector<std::pair<Shape, const Value*>> parts;
    for (const auto& [source, description] : descriptions_[name]) {
      if (description->required_attribute("size").as_shape() != shape) {
        throw InputError("the ranks give it different shapes, so they saved different tensors.");
      }
      for (const Value* listed : description->required_attribute("chunks").items) {
        budget_.spend(1 + shape.size());
        const Shape offsets = listed->required_attribute("offsets").as_shape();
        const Shape sizes = listed->required_attribute("sizes").as_shape();
        if (std::ranges::count(sizes, 0) > 0) continue;
        const Value& part = *read_part(source, name, offsets);
        if (!part.is(Value::Kind::kTensor)) part.expected("a tensor");
        if (part.tensor->is_computed()) graph.charge_bytes(part.tensor->byte_count());
        const Chunk& chunk = chunks.emplace_back(Chunk{offsets, part.tensor->in_memory()});
        if (chunk.tensor.dtype() != dtype || chunk.tensor.shape() != sizes ||
            !chunk.lies_within(shape)) {
          throw InputError(
              "the chunk at {} is not as .metadata describes it; the files are from different "
              "saves.",
              format_shape(offsets));
        }
        parts.emplace_back(offsets, &part);
      }
    }
    // Names that are made of the same parts share one recipe, which keeps them tied.
    const auto whole = joined_.try_emplace({shape, parts}, join_chunks(chunks, shape, graph)).first;
    Value* value = graph.tensor(whole->second);
    value->text = parts.back().second->text;  // The device.
    return value;
  }

  // A part is a whole torch.save file within a .distcp file, or a tensor of the safetensors file
  // that the .distcp file ends in.
  Value* read_part(std::size_t source, std::string_view name, const Shape& offsets) {
    const auto found = places_.find({source, name, offsets});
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
      if (is_safetensors(in.rest())) return find_in_safetensors(bytes.part(in.rest()), name);
      const std::string_view saved = in.take(place.required_attribute("length").as_integer());
      Value*& part = parts_[saved.data()];
      if (part == nullptr) {
        part = read_contents(bytes.part(saved), *checkpoint_);
        release_pages(*checkpoint_, {&saved, 1});  // Or thousands of headers would add up.
      }
      return part;
    });
  }

  Value* find_in_safetensors(const Bytes& file, std::string_view name) {
    const auto [tensors, is_new] = safetensors_.try_emplace(file.view.data());
    if (is_new) {
      for (const auto& [key, tensor] : read_safetensors(file, *checkpoint_)->entries) {
        tensors->second[key->text] = tensor;
      }
    }
    const auto found = tensors->second.find(name);
    if (found == tensors->second.end()) {
      throw InputError("it has no such tensor; the files are from different saves.");
    }
    return found->second;
  }

  Path folder_;
  Checkpoint* checkpoint_;
  StepBudget budget_;

  Graph scratch_;  // The classes of the metadata are no part of what was saved.
  std::size_t metadata_count_ = 0;
  std::vector<std::string_view> names_;
  std::map<std::string_view, std::vector<Description>> descriptions_;
  std::map<std::tuple<std::size_t, std::string_view, Shape>, const Value*> places_;
  std::map<std::string_view, const Value*> paths_;

  std::map<std::string_view, Bytes> files_;
  // These two go by where their bytes start.
  std::map<const char*, Value*> parts_;
  std::map<const char*, std::map<std::string_view, Value*>> safetensors_;
  std::map<std::pair<Shape, std::vector<std::pair<Shape, const Value*>>>, Tensor> joined_;
  std::map<std::pair<const Value*, std::string_view>, std::size_t> positions_;
};

}  // namespace

bool is_distributed_metadata(std::string_view pickle) {
  return pickle.substr(0, 64).find("torch.distributed.checkpoint.metadata") != pickle.npos;
}

Value* read_distributed(std::string_view metadata, const Path& folder, Checkpoint& checkpoint) {
  DistributedReader reader(folder, checkpoint);
  reader.add_metadata(metadata);
  return reader.read();
}

bool is_rank_metadata(const Path& file) { return rank_of_metadata(file).has_value(); }

Value* read_distributed_by_rank(const Path& folder, Checkpoint& checkpoint) {
  std::map<unsigned, Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (const auto rank = rank_of_metadata(entry.path())) files[*rank] = entry.path();
  }
  DistributedReader reader(folder, checkpoint);
  for (unsigned rank = 0; rank < files.size(); ++rank) {
    if (!files.contains(rank)) {
      throw InputError("__{}.metadata is missing; copy the files of every rank into it.", rank);
    }
    const Bytes metadata = checkpoint.map(files[rank]);
    naming_file(files[rank].filename(), [&] { reader.add_metadata(metadata.view); });
  }
  return reader.read();
}

}  // namespace rung::weights
