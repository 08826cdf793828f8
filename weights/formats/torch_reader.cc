#include "weights/formats/torch_reader.h"

#include <algorithm>
#include <map>

#include "weights/formats/rebuild.h"
#include "weights/formats/torchscript.h"
#include "weights/pickle/unpickler.h"
#include "weights/zip/reader.h"

namespace rung::weights {
namespace {

constexpr std::string_view kLegacyMagic = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

[[noreturn]] void refuse_big_endian() {
  throw InputError(
      "it was saved on a big-endian machine; load and save it once with PyTorch here.");
}

// The records of a PyTorch zip, which lie in one folder of any name.
class Archive {
 public:
  Archive(const Bytes& file, Checkpoint& checkpoint) : zip_(file), checkpoint_(&checkpoint) {
    const auto pickle = std::ranges::find_if(zip_.entries(), [](const ZipEntry& entry) {
      return entry.name.substr(entry.name.find('/') + 1) == "data.pkl";
    });
    if (pickle == zip_.entries().end()) {
      throw InputError(
          "this is a zip, but not one of PyTorch's: it has no data.pkl. If it holds a checkpoint, "
          "unpack it first.");
    }
    folder_ = pickle->name.substr(0, pickle->name.find('/') + 1);
  }

  bool has(std::string_view name) const {
    return zip_.find(folder_ + std::string(name)) != nullptr;
  }

  // Reading a record again gives the same memory, which is what keeps tensors tied.
  const Bytes& read(std::string_view name) {
    const ZipEntry* entry = zip_.find(folder_ + std::string(name));
    if (entry == nullptr) {
      throw InputError("the zip lacks its entry {}; the file is damaged.", name);
    }
    const auto [record, is_new] = records_.try_emplace(entry);
    if (is_new) {
      if (entry->is_compressed()) checkpoint_->graph.charge_bytes(entry->size);
      record->second = zip_.read(*entry);
      checkpoint_->checksums.push_back(
          {std::string(entry->name), checkpoint_->graph.keep(record->second), entry->crc});
    }
    return record->second;
  }

 private:
  ZipReader zip_;
  Checkpoint* checkpoint_;
  std::string folder_;
  std::map<const ZipEntry*, Bytes> records_;
};

// After the pickles come the storages, in the order of `keys`, each led by its number of elements.
std::map<std::string_view, std::string_view> locate_legacy_storages(ByteReader& in,
                                                                    const Value& keys,
                                                                    const Graph& graph,
                                                                    std::size_t first) {
  std::map<std::string_view, std::size_t> element_sizes;
  for (std::size_t i = first; i < graph.size(); ++i) {
    if (const auto id = storage_id(graph[i])) element_sizes.emplace(id->key, id->element_size);
  }
  std::map<std::string_view, std::string_view> storages;
  for (const Value* key : keys.items) {
    const auto element_size = element_sizes.find(key->as_text());
    if (element_size == element_sizes.end()) key->expected("the key of a storage");
    const auto count = in.read<std::uint64_t>();
    // Capped so that the product cannot wrap around.
    storages[key->text] = in.take(std::min(count, in.rest().size() + 1) * element_size->second);
  }
  return storages;
}

}  // namespace

Value* read_torch_zip(const Bytes& file, Checkpoint& checkpoint) {
  Archive archive(file, checkpoint);
  if (archive.has("byteorder") && archive.read("byteorder").view == "big") refuse_big_endian();
  Graph& graph = checkpoint.graph;
  const std::size_t first = graph.size();
  ByteReader in(archive.read("data.pkl").view, "the pickle");
  Value* root = unpickle(in, graph);
  rebuild_tensors(graph, first, [&](const StorageId& id) {
    return archive.read(fmt::format("data/{}", id.key));
  });
  const bool is_script = archive.has("constants.pkl");
  if (is_script) {
    sort_script_attributes(graph, first, [&](std::string_view name) {
      return archive.has(name) ? archive.read(name).view : "";
    });
  }
  checkpoint.format = is_script ? "torchscript" : "zip";
  return root;
}

Value* read_torch_pickles(const Bytes& file, Checkpoint& checkpoint) {
  Graph& graph = checkpoint.graph;
  const std::size_t first = graph.size();
  ByteReader in(file.view, "the pickled data");
  Value* root = unpickle(in, graph);
  std::map<std::string_view, std::string_view> storages;
  const bool is_legacy = root->is(Value::Kind::kBigInteger) && root->text == kLegacyMagic;
  if (is_legacy) {
    unpickle(in, graph);  // The format's version, which never changed.
    const Value* little_endian = unpickle(in, graph)->find("little_endian");
    if (little_endian != nullptr && little_endian->integer == 0) refuse_big_endian();
    root = unpickle(in, graph);
    const Value& keys = *unpickle(in, graph);
    storages = locate_legacy_storages(in, keys, graph, first);
  }
  rebuild_tensors(graph, first, [&](const StorageId& id) {
    const auto found = storages.find(id.key);
    if (found == storages.end()) {
      throw InputError("its storage {} is missing; the file is damaged.", id.key);
    }
    return file.part(found->second);
  });
  checkpoint.format = is_legacy ? "legacy" : "pickle";
  return root;
}

}  // namespace rung::weights
