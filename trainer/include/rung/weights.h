#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace torch::nn {
class Module;
}

namespace rung {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

// The module's parameters and buffers, not copied, under the keys that Python would give them.
NamedTensors state_dict(const torch::nn::Module& module);

// Copies each source into the target of the same name. Throws, naming `origin` and changing
// nothing, unless the names and shapes are exactly the same.
void copy_tensors(const NamedTensors& sources, const NamedTensors& targets,
                  const std::string& origin);

// Writes a file that Python opens with torch.load(path, weights_only=True). It is not synced.
void save_tensors(const NamedTensors& tensors, const std::filesystem::path& file);

// Reads a state dict saved by rung or PyTorch, or a .safetensors file, into new CPU tensors.
NamedTensors load_tensors(const std::filesystem::path& file);

// Loads a weights file strictly or, given a sweep folder, that sweep's best weights. The latter
// runs `rung`, which must be on the PATH.
void load_weights(torch::nn::Module& module, const std::filesystem::path& file_or_sweep);

}  // namespace rung
