#include "rung/weights.h"

#include <ATen/ops/empty.h>
#include <torch/nn/module.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/json.h"
#include "base/process.h"
#include "weights/state_dict.h"

namespace rung {
namespace {

using weights::Dtype;
using TypePair = std::pair<at::ScalarType, Dtype>;

constexpr auto kTypePairs = std::to_array<TypePair>({
    {at::kFloat, Dtype::kFloat32},
    {at::kDouble, Dtype::kFloat64},
    {at::kHalf, Dtype::kFloat16},
    {at::kBFloat16, Dtype::kBfloat16},
    {at::kLong, Dtype::kInt64},
    {at::kInt, Dtype::kInt32},
    {at::kShort, Dtype::kInt16},
    {at::kChar, Dtype::kInt8},
    {at::kByte, Dtype::kUint8},
    {at::kBool, Dtype::kBool},
    {at::kComplexFloat, Dtype::kComplex64},
    {at::kComplexDouble, Dtype::kComplex128},
});

// Module by module, as Python orders them.
void collect_state(const torch::nn::Module& module, const std::string& prefix,
                   NamedTensors& state) {
  for (const auto& own : {module.named_parameters(false), module.named_buffers(false)}) {
    for (const auto& item : own) {
      if (item.value().defined()) state.emplace_back(prefix + item.key(), item.value());
    }
  }
  for (const auto& child : module.named_children()) {
    collect_state(*child.value(), prefix + child.key() + '.', state);
  }
}

Path best_weights_of(const Path& sweep) {
  const ProcessResult result =
      run_process({.command = {"rung", "best", absolute(sweep).string(), "--json"}});
  if (!result.status.ok()) {
    throw Error("cannot find the best weights of {}: {}", sweep.string(),
                result.errors.substr(0, result.errors.find_last_not_of('\n') + 1));
  }
  const Json best = parse_json(result.output, "the output of rung best");
  if (best.at("weights").is_null())
    throw Error("the best trial of {} saved no weights", sweep.string());
  return best.at("weights").get<std::string>();
}

NamedTensors load_best(const Path& sweep) {
  // A running sweep may replace the checkpoint between the look-up and the read.
  for (int tries_left = 4;; --tries_left) {
    const Path file = best_weights_of(sweep);
    try {
      return load_tensors(file);
    } catch (const Error&) {
      if (tries_left == 0 || exists(file)) throw;
    }
  }
}

}  // namespace

NamedTensors state_dict(const torch::nn::Module& module) {
  NamedTensors state;
  collect_state(module, "", state);
  return state;
}

void copy_tensors(const NamedTensors& sources, const NamedTensors& targets,
                  const std::string& origin) {
  std::unordered_map<std::string, at::Tensor> unused(sources.begin(), sources.end());
  std::vector<at::Tensor> matched;
  for (const auto& [name, target] : targets) {
    const auto source = unused.extract(name);
    if (!source) throw InputError("{} lacks '{}', which the model has", origin, name);
    if (source.mapped().sizes() != target.sizes()) {
      throw InputError("{} has '{}' of shape {}, but the model's is {}", origin, name,
                       weights::format_shape(source.mapped().sizes().vec()),
                       weights::format_shape(target.sizes().vec()));
    }
    matched.push_back(source.mapped());
  }
  if (!unused.empty()) {
    throw InputError("{} has '{}', which the model lacks", origin, unused.begin()->first);
  }
  const at::NoGradGuard no_grad;
  for (std::size_t i = 0; i < targets.size(); ++i) targets[i].second.copy_(matched[i]);
}

void save_tensors(const NamedTensors& tensors, const Path& file) {
  std::vector<at::Tensor> on_cpu;  // They own the bytes that `state` borrows.
  weights::StateDict state;
  for (const auto& [name, tensor] : tensors) {
    const auto* type = std::ranges::find(kTypePairs, tensor.scalar_type(), &TypePair::first);
    if (type == kTypePairs.end()) {
      throw Error("cannot save '{}', whose dtype is {}", name, c10::toString(tensor.scalar_type()));
    }
    const at::Tensor& plain = on_cpu.emplace_back(tensor.detach().cpu().contiguous());
    const std::string_view bytes(static_cast<const char*>(plain.data_ptr()), plain.nbytes());
    state.push_back({name, weights::Tensor(type->second, plain.sizes().vec(), bytes)});
  }
  weights::write_state_dict(file, state);
}

NamedTensors load_tensors(const Path& file) {
  NamedTensors tensors;
  std::string scratch;
  for (const auto& [name, stored] : weights::read_state_dict(file)) {
    const auto* type = std::ranges::find(kTypePairs, stored.dtype(), &TypePair::second);
    if (type == kTypePairs.end()) {
      throw InputError("{} has '{}' as {}; convert it to float32", file.string(), name,
                       info(stored.dtype()).name);
    }
    const std::string_view bytes = stored.contiguous_bytes(scratch);
    const at::Tensor tensor = at::empty(stored.shape(), type->first);
    std::ranges::copy(bytes, static_cast<char*>(tensor.data_ptr()));
    tensors.emplace_back(name, tensor);
  }
  return tensors;
}

void load_weights(torch::nn::Module& module, const Path& file_or_sweep) {
  copy_tensors(is_directory(file_or_sweep) ? load_best(file_or_sweep) : load_tensors(file_or_sweep),
               state_dict(module), file_or_sweep.string());
}

}  // namespace rung
