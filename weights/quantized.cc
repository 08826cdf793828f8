#include "weights/quantized.h"

#include "base/text.h"
#include "weights/bounds.h"

namespace rung::weights {
namespace {

constexpr std::string_view kSchemeEnding = "_qscheme";

bool is_scheme(std::string_view key, const Value& value) {
  return key.ends_with(kSchemeEnding) &&
         (value.is(Value::Kind::kNone) || value.is(Value::Kind::kGlobal));
}

std::string with_ending(std::string_view key, std::string_view old, std::string_view ending) {
  return std::string(key.substr(0, key.size() - old.size())).append(ending);
}

}  // namespace

bool is_quantized_tensor(const Value& value) {
  return value.maker() == "torch._utils._rebuild_qtensor";
}

std::string quantized_dtype_name(const Value& quantized_tensor) {
  const Value& storage = quantized_tensor.argument(0);
  if (!storage.is(Value::Kind::kStorage)) storage.expected("a storage");
  const std::string_view type = storage.callee->text.substr(storage.callee->integer + 1);
  return lower_case(type.substr(0, type.rfind("Storage")));
}

bool is_packed_object(const Value& value) {
  if (value.state == nullptr) return false;
  // TorchScript names the class itself; torch.save names it in the state of a ScriptObject.
  const bool wrapped = value.maker() == "torch.ScriptObject" && value.state->items.size() == 2;
  const std::string_view name = wrapped ? value.state->item(1).text : value.maker();
  return name.starts_with("__torch__.torch.classes.") && name.ends_with("ParamsBase");
}

bool is_packed(std::string_view key, const Value& value) {
  return is_packed_object(value) ||
         (key.ends_with("_packed_params") && value.is(Value::Kind::kTuple));
}

bool is_self_packing_layer(const Value& value) {
  return value.state != nullptr && value.state->is(Value::Kind::kTuple) &&
         value.maker().starts_with("torch.") &&
         value.maker().find(".quantized.") != std::string_view::npos;
}

bool marks_quantized_layer(std::string_view key, const Value& value) {
  return is_quantized_tensor(value) || is_packed(key, value) || is_scheme(key, value) ||
         key.find("_packed_params.") != key.npos;
}

std::unordered_set<std::string> quantized_state_keys(const Value& dict) {
  constexpr std::string_view kWeight = "weight";
  std::unordered_set<std::string> keys;
  for (const auto& [name, value] : dict.entries) {
    const std::string_view key = name->text.substr(0, kMaxNameBytes + 1);
    if (is_packed(key, *value)) {
      keys.emplace(key);
    } else if (is_quantized_tensor(*value) && key.ends_with(kWeight)) {
      keys.insert(with_ending(key, kWeight, "bias"));
    } else if (is_scheme(key, *value)) {
      keys.emplace(key);
      keys.insert(with_ending(key, kSchemeEnding, "_dtype"));
    }
  }
  return keys;
}

}  // namespace rung::weights
