#include "weights/checkpoint.h"

#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "weights/formats/distributed.h"
#include "weights/formats/distributed_safetensors.h"
#include "weights/formats/identify.h"
#include "weights/formats/rebuild.h"
#include "weights/formats/safetensors.h"
#include "weights/formats/sharded.h"
#include "weights/formats/torch_reader.h"
#include "weights/zip/crc32.h"

namespace rung::weights {
namespace {

// The file that stands for a folder, if one does.
std::optional<Path> main_file_of(const Path& folder) {
  for (const char* name : {".metadata", "model.safetensors.index.json", "model.safetensors",
                           "pytorch_model.bin.index.json", "pytorch_model.bin", "weights.pt",
                           "weights/__0.metadata"}) {
    if (std::filesystem::exists(folder / name)) return folder / name;
  }
  std::vector<Path> indexes;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (is_rank_metadata(entry.path())) return entry.path();
    if (entry.path().string().ends_with(".index.json")) indexes.push_back(entry.path());
  }
  return indexes.size() == 1 ? std::optional(indexes[0]) : std::nullopt;
}

Value* read_named_file(const Path& path, Checkpoint& checkpoint) {
  const Bytes file = checkpoint.map(path);
  if (is_rank_metadata(path)) {
    const Path folder = path.has_parent_path() ? path.parent_path() : ".";
    return naming_file(folder, [&] { return read_distributed_by_rank(folder, checkpoint); });
  }
  return naming_file(path, [&] { return read_main_file(file, path.parent_path(), checkpoint); });
}

Value* read_named_folder(const Path& folder, Checkpoint& checkpoint) {
  if (const auto main = main_file_of(folder)) return read_named_file(*main, checkpoint);
  const std::vector<Path> files = safetensors_of_ranks(folder);
  if (files.empty()) {
    throw InputError(
        "{} is a folder with neither a .metadata file nor exactly one *.index.json; name a file in "
        "it.",
        folder.string());
  }
  return naming_file(folder, [&] { return read_distributed_safetensors(files, checkpoint); });
}

}  // namespace

Bytes Checkpoint::map(const Path& file) {
  const auto mapped = std::make_shared<const MappedFile>(file);
  Bytes bytes{mapped->bytes(), mapped};
  mappings.push_back(graph.keep(bytes));
  return bytes;
}

Checkpoint read_checkpoint(const Path& path) {
  std::error_code ignored;  // Mapping the file says what is wrong with it.
  Checkpoint checkpoint{.path = path};
  checkpoint.root = std::filesystem::is_directory(path, ignored)
                        ? read_named_folder(path, checkpoint)
                        : read_named_file(path, checkpoint);
  return checkpoint;
}

Value* read_main_file(const Bytes& file, const Path& folder, Checkpoint& checkpoint) {
  const FileKind kind = identify(file.view);
  if (kind == FileKind::kJson) return read_sharded(file.view, folder, checkpoint);
  if (kind == FileKind::kPickle && is_distributed_metadata(file.view)) {
    return read_distributed(file.view, folder, checkpoint);
  }
  return read_contents(file, checkpoint);
}

Value* read_contents(const Bytes& file, Checkpoint& checkpoint) {
  checkpoint.graph.keep(file);
  switch (identify(file.view)) {
    case FileKind::kZip:
      return read_torch_zip(file, checkpoint);
    case FileKind::kPickle:
      return read_torch_pickles(file, checkpoint);
    case FileKind::kSafetensors:
      return read_safetensors(file, checkpoint);
    case FileKind::kJson:
      break;
  }
  throw InputError("this is JSON text, not a checkpoint.");
}

void verify_checksums(const Checkpoint& checkpoint, const Progress& progress) {
  constexpr std::size_t kStride = 16 << 20;
  for (const auto& [name, bytes, recorded] : checkpoint.checksums) {
    if (recorded == 0) continue;  // torch.save can be told to skip the sums.
    std::uint32_t crc = 0;
    for (std::size_t done = 0; done < bytes.size(); done += kStride) {
      const std::string_view part = bytes.substr(done, kStride);
      crc = crc32(part, crc);
      // Small files are about to be used, and not worth faulting in twice.
      if (checkpoint.mappings.size() != 1 || checkpoint.mappings[0].size() > kStride) {
        release_pages(checkpoint, {&part, 1});
      }
      if (progress) progress(part.size());
    }
    if (crc != recorded) {
      throw InputError(
          "{}: the zip entry {} fails its checksum, so the file is damaged. Copy it again, or "
          "salvage it with --skip-checksums.",
          checkpoint.path.string(), name);
    }
  }
}

void release_pages(const Checkpoint& checkpoint, std::span<const std::string_view> used) {
  // A fault maps its neighbours too, up to a huge page of them.
  constexpr std::size_t kNeighbourhood = 2 << 20;
  for (const std::string_view mapping : checkpoint.mappings) {
    std::size_t begin = mapping.size();
    std::size_t end = 0;
    for (const std::string_view bytes : used) {
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                 reinterpret_cast<std::uintptr_t>(mapping.data());
      if (offset >= mapping.size()) continue;
      begin = std::min(begin, offset - offset % kNeighbourhood);
      end = std::max(end, offset + bytes.size());
    }
    if (begin >= end) continue;
    end = std::min(end + -end % kNeighbourhood, mapping.size());
    ::madvise(const_cast<char*>(mapping.data()) + begin, end - begin, MADV_DONTNEED);
  }
}

std::set<std::string_view> devices_of(const Value& root) {
  std::set<std::string_view> devices;
  for (const Value* value : reachable_from(root)) {
    if (value->tensor != nullptr && !value->text.empty()) devices.insert(value->text);
  }
  return devices;
}

std::set<std::string_view> foreign_classes_of(const Checkpoint& checkpoint) {
  std::set<std::string_view> names;
  // All of the graph, to include what hung on tensors and was dropped in rebuilding them.
  for (std::size_t i = 0; i < checkpoint.graph.size(); ++i) {
    const Value& value = checkpoint.graph[i];
    if (value.is(Value::Kind::kGlobal) && !is_native(value)) names.insert(value.text);
  }
  return names;
}

}  // namespace rung::weights
