#pragma once

#include <string>
#include <string_view>
#include <unordered_set>

#include "weights/pickle/value.h"

// How the layers of torch.ao keep their state, much of which is no tensor.
namespace rung::weights {

bool is_quantized_tensor(const Value& value);
// "qint8", "quint4x2".
std::string quantized_dtype_name(const Value& quantized_tensor);

// One of PyTorch's C++ objects that hold a layer's weights, as a quantized LSTM has.
bool is_packed_object(const Value& value);
// Such an object, or the tuple of weight and bias that stands for one in a state dict.
bool is_packed(std::string_view key, const Value& value);

// A quantized layer that was pickled whole and made a tuple of its state, as convolutions do.
bool is_self_packing_layer(const Value& value);

// Whether an entry of a state dict shows its layer to be quantized.
bool marks_quantized_layer(std::string_view key, const Value& value);

// The keys of a dict that hold no tensor, and that quantized layers need all the same: packed
// weights, a convolution's `bias: None`, a reference layer's scheme and dtype.
std::unordered_set<std::string> quantized_state_keys(const Value& dict);

}  // namespace rung::weights
