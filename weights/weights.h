#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weights/pickle/value.h"

namespace rung::weights {

// A model's state dict as it stands in a checkpoint, whose graph must outlive it.
struct Weights {
  struct Entry {
    std::string key;
    Value* value;
  };

  // In order, with distinct keys. Mostly tensors, but also special tensors, opaque state, and
  // what quantized layers keep beside their tensors.
  std::vector<Entry> entries;
  // The dict's _metadata, by the path of each module: load_state_dict reads versions from it.
  std::vector<Entry> metadata;
  // What lay among the entries and is no weight, such as an epoch number.
  std::vector<Entry> others;
  // In a module that was saved whole: the first entry that its class would put under other keys.
  std::optional<std::string> packed_in_module;

  // Throws InputError if the entries are not what the module's state_dict() would give.
  void require_state_dict() const;
  // Elements of the tensors, packed ones included, and those that are tied counted once.
  std::uint64_t parameter_count() const;
  // For each entry, the number of the first that it is tied to: its own, if there is none.
  std::vector<std::size_t> first_ties() const;
  // The entries and metadata as an OrderedDict.
  Value* to_value(Graph& graph) const;
};

// The state dict of a module, or the tensors of a container under dotted keys. A bare tensor gets
// the key "tensor". Throws InputError if keys collide or pass a limit.
Weights flatten(Value& source, StepBudget& budget);

// The first weight matrix of an entry that is packed, and the value of any other.
const Value& unpacked_weight(const Weights::Entry& entry, StepBudget& budget);

// Whether a key holds state that only its module understands, which need not be a tensor.
bool is_opaque_key(std::string_view key);
bool is_any_tensor(const Value& value);
bool is_module(const Value& value);
bool is_optimizer_state(const Value& value);

// A container's entries, items and attributes, by key, index or name.
std::vector<Weights::Entry> children_of(const Value& value, StepBudget& budget);

// "a.b", or "b" if `parent` is empty. Throws InputError past the limit on names.
std::string dotted(std::string_view parent, std::string_view name);

}  // namespace rung::weights
