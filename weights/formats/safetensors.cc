#include "weights/formats/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "weights/bounds.h"
#include "weights/formats/json_values.h"

namespace rung::weights {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";

// Safetensors counts four-bit numbers where PyTorch counts pairs of them.
bool counts_halves(Dtype dtype, const Shape& shape) {
  return dtype == Dtype::kFloat4E2m1fnX2 && !shape.empty();
}

const Value& read_safetensors_header(ByteReader& in, Graph& graph) {
  const auto size = in.read<std::uint64_t>();
  if (size > kMaxJsonBytes) {
    throw InputError("its header claims {} bytes; the limit is {}.", size, kMaxJsonBytes);
  }
  return *read_json_values(in.take(size), "the header", graph);
}

Tensor described_tensor(std::string_view name, const Value& description, const Bytes& data) {
  const auto field = [&](std::string_view key) -> const Value& {
    const Value* found = description.find(key);
    if (found == nullptr) throw InputError("the header gives no {} for '{}'.", key, name);
    return *found;
  };
  const std::string_view dtype_name = field("dtype").as_text();
  const auto dtype = find_dtype(&DtypeInfo::safetensors, dtype_name);
  if (!dtype) throw InputError("'{}' has the dtype {}, which PyTorch lacks.", name, dtype_name);
  Shape shape = field("shape").as_shape();
  if (counts_halves(*dtype, shape)) shape.back() /= 2;

  const std::uint64_t begin = field("data_offsets").item(0).as_integer();
  const std::uint64_t end = field("data_offsets").item(1).as_integer();
  if (begin > end || end > data.view.size()) {
    throw InputError(
        "'{}' lies at bytes {} to {} of data that has {}: the file is truncated or damaged. Copy "
        "it again.",
        name, begin, end, data.view.size());
  }
  const Tensor tensor(*dtype, shape, data.view.substr(begin, end - begin));
  return Tensor::view(*dtype, shape, tensor.strides(), data.part(tensor.memory().view));
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool escaped = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
    quoted += escaped ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

std::string header_entry(const NamedTensor& named, std::uint64_t offset) {
  const DtypeInfo& dtype = info(named.tensor.dtype());
  if (dtype.safetensors.empty()) {
    throw InputError("'{}' is {}, which safetensors cannot hold; write a .pt file.", named.name,
                     dtype.name);
  }
  if (named.name == kMetadataKey || !is_utf8(named.name)) {
    throw InputError("safetensors cannot hold a key named '{}'; write a .pt file.", named.name);
  }
  Shape shape = named.tensor.shape();
  if (counts_halves(dtype.dtype, shape)) shape.back() *= 2;
  return fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     json_string(named.name), dtype.safetensors, fmt::join(shape, ","), offset,
                     offset + named.tensor.byte_count());
}

}  // namespace

Value* read_safetensors(const Bytes& file, Checkpoint& checkpoint) {
  checkpoint.format = "safetensors";
  ByteReader in(file.view, "the safetensors header");
  Graph scratch;
  const Value& header = read_safetensors_header(in, scratch);
  Graph& graph = checkpoint.graph;
  Value* root = graph.dict();
  for (const auto& [name, description] : header.entries) {
    if (name->text == kMetadataKey) continue;
    Value* tensor = graph.tensor(described_tensor(name->text, *description, file.part(in.rest())));
    root->entries.emplace_back(graph.text(std::string(name->text)), tensor);
  }
  return root;
}

const Value* safetensors_note(std::string_view file, std::string_view key, Graph& graph) {
  ByteReader in(file, "the safetensors header");
  const Value* notes = read_safetensors_header(in, graph).find(kMetadataKey);
  return notes == nullptr ? nullptr : notes->find(key);
}

void write_safetensors(const StateDict& tensors, FileSink& out) {
  // The format allows no padding between tensors; putting wide elements first aligns them all.
  std::vector<std::size_t> order(tensors.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return info(tensors[i].tensor.dtype()).size; });
  std::vector<std::string> entries(tensors.size());
  std::uint64_t offset = 0;
  for (const std::size_t i : order) {
    entries[i] = header_entry(tensors[i], offset);
    offset += tensors[i].tensor.byte_count();
  }

  std::string header =
      fmt::format(R"({{"{}":{{"format":"pt"}}{}}})", kMetadataKey, fmt::join(entries, ""));
  header.append(-header.size() % 8, ' ');
  std::string size;
  append<std::uint64_t>(size, header.size());
  out.write(size);
  out.lend(header);
  for (const std::size_t i : order) tensors[i].tensor.write_to(out);
  out.flush();
}

}  // namespace rung::weights
