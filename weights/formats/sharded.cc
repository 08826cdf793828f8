#include "weights/formats/sharded.h"

#include <map>

#include "base/text_decoder.h"
#include "weights/bounds.h"
#include "weights/formats/json_values.h"

namespace rung::weights {

Bytes map_member(std::string_view name, const Path& folder, Checkpoint& checkpoint) {
  // Links are followed: Hugging Face's cache is made of them.
  const Path relative = Path(name).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      name.find('\0') != name.npos) {
    throw InputError("it names the file '{}', which is outside its folder.", name);
  }
  return checkpoint.map(folder / relative);
}

Value* read_sharded(std::string_view index, const Path& folder, Checkpoint& checkpoint) {
  if (index.size() > kMaxJsonBytes) {
    throw InputError("it is JSON of {} bytes; the limit is {}.", index.size(), kMaxJsonBytes);
  }
  const Value* weight_map =
      read_json_values(decode_file(std::string(index), "the index"), "the index", checkpoint.graph)
          ->find("weight_map");
  if (weight_map == nullptr || !weight_map->is_dict()) {
    throw InputError(
        "this is JSON without a weight_map, so neither a checkpoint nor an index of shards.");
  }

  std::map<std::string_view, std::map<std::string_view, Value*>> shards;
  Value* root = checkpoint.graph.dict();
  for (const auto& [key, file] : weight_map->entries) {
    const auto [shard, is_new] = shards.try_emplace(file->as_text());
    if (is_new) {
      const Bytes bytes = map_member(file->text, folder, checkpoint);
      const Value* contents =
          naming_file(file->text, [&] { return read_contents(bytes, checkpoint); });
      for (const auto& [name, value] : contents->entries) shard->second[name->text] = value;
    }
    const auto found = shard->second.find(key->text);
    if (found == shard->second.end()) {
      throw InputError(
          "it puts '{}' in {}, which has no such key; the two are from different saves.", key->text,
          file->text);
    }
    root->entries.emplace_back(key, found->second);
  }
  checkpoint.format = "sharded";
  return root;
}

}  // namespace rung::weights
