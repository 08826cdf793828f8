#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "weights/tensor.h"

namespace rung::weights {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// In order, with distinct names:
//
//   StateDict weights;
//   weights.push_back({"0.weight", Tensor(Dtype::kFloat32, {10, 64}, borrowed_bytes)});
using StateDict = std::vector<NamedTensor>;

// Null if there is none.
const Tensor* find_tensor(const StateDict& tensors, std::string_view name);

// Writes a file that torch.load(weights_only=True) opens as an OrderedDict of CPU tensors, without
// copying their bytes. Tensors over the same memory stay tied. Replaces `path` in place and neither
// syncs nor renames: a failure (thrown as by write_all) leaves a partial file.
void write_state_dict(const Path& path, const StateDict& tensors);

// The tensors of a .pt or .safetensors file that is a flat state dict, under their own keys. They
// keep the file mapped for as long as they live. Throws InputError, naming the file, if it is
// damaged or holds anything else; convert.h mends such files.
StateDict read_state_dict(const Path& path);

}  // namespace rung::weights
