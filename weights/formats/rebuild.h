#pragma once

#include <functional>
#include <optional>

#include "weights/pickle/value.h"

namespace rung::weights {

// What a persistent id of torch.save says of a storage.
struct StorageId {
  std::string_view key;
  std::string_view device;
  std::size_t element_size;
};

// Empty if the value is anything else.
std::optional<StorageId> storage_id(const Value& value);

// Finds the bytes of a storage in the file.
using StorageFinder = std::function<Bytes(const StorageId&)>;

// Among the graph's values from number `first` on, turns persistent ids into storages, and the
// calls by which PyTorch rebuilds dense tensors and parameters, on any device, into tensors.
// Attributes hung on a tensor are dropped. Throws InputError if one does not fit its storage.
void rebuild_tensors(Graph& graph, std::size_t first, const StorageFinder& find_storage);

// Whether this is a tensor that stays a call, as it is more than its elements: sparse, quantized,
// conjugated, on the meta device or of a wrapper class.
bool is_special_tensor(const Value& value);

// The shape of a tensor, special or not; empty for other values and where it is not recorded.
std::optional<Shape> shape_of(const Value& value);

// Whether a global is one of those that make up tensors and Python's containers.
bool is_native(const Value& global);

// The dtype that a global such as torch.float32 names; throws InputError for any other value.
Dtype dtype_named_by(const Value& global);

}  // namespace rung::weights
