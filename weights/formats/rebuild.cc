#include "weights/formats/rebuild.h"

#include <algorithm>
#include <array>

#include "weights/cast.h"
#include "weights/formats/numpy.h"

namespace rung::weights {
namespace {

constexpr std::string_view kRebuild = "torch._utils._rebuild_";

std::string_view unqualified(const Value& global) {
  return global.is(Value::Kind::kGlobal) ? global.text.substr(global.integer + 1) : "";
}

std::size_t element_size_of(const Value& storage_class) {
  const std::string_view name = unqualified(storage_class);
  if (const auto dtype = find_dtype(&DtypeInfo::storage, name)) return info(*dtype).size;
  if (name == "QInt32Storage") return 4;
  if (name.ends_with("UntypedStorage") || name == "QInt8Storage" || name.starts_with("QUInt")) {
    return 1;
  }
  throw InputError("it has a storage of the unknown class '{}'.", storage_class.text);
}

// The bytes from element number `offset` on.
Bytes from_element(const Bytes& bytes, std::int64_t offset, std::size_t element_size) {
  const std::uint64_t available = bytes.view.size() / element_size;
  if (offset < 0) throw InputError("a tensor starts at element {}; the file is damaged.", offset);
  // An empty tensor may start anywhere; any other will be found not to fit.
  return bytes.part(bytes.view.substr(std::min<std::uint64_t>(offset, available) * element_size));
}

Value storage_value(const Value& id, const StorageId& parsed, Bytes bytes, Graph& graph) {
  constexpr std::size_t kViewField = 5;  // Before PyTorch 0.4, a storage could view another.
  if (id.items.size() > kViewField && id.item(kViewField).is_sequence()) {
    bytes = from_element(bytes, id.item(kViewField).item(1).as_integer(), parsed.element_size);
  }
  const std::int64_t size = std::ssize(bytes.view);
  return {.kind = Value::Kind::kStorage,
          .integer = size / static_cast<std::int64_t>(parsed.element_size),
          .text = parsed.device,
          .callee = &id.item(1),
          .tensor = graph.keep(Tensor::view(Dtype::kUint8, {size}, {1}, std::move(bytes)))};
}

// A device is recorded as "hpu:0", or as a call of torch.device.
std::string_view device_name(const Value& device, Graph& graph) {
  if (!device.is_object()) return device.text;
  if (device.arguments->items.size() < 2) return device.argument(0).text;
  return graph.keep(fmt::format("{}:{}", device.argument(0).text, device.argument(1).integer));
}

Value tensor_value(Tensor tensor, std::string_view device, Graph& graph) {
  return {.kind = Value::Kind::kTensor, .text = device, .tensor = graph.keep(std::move(tensor))};
}

// _rebuild_tensor and its later versions: (storage, offset, shape, strides, ...).
std::optional<Value> rebuild_view(std::string_view version, const Value& arguments, Graph& graph) {
  const Value& storage = arguments.item(0);
  if (storage.maker() == "torch.storage._load_from_bytes") {
    throw InputError(
        "it was written by pickle.dump, which rung cannot read tensors from; save it with "
        "torch.save.");
  }
  if (!storage.is(Value::Kind::kStorage)) storage.expected("a storage");
  const bool names_dtype = version == "tensor_v3";
  const auto dtype = names_dtype ? find_dtype(&DtypeInfo::name, unqualified(arguments.item(6)))
                                 : find_dtype(&DtypeInfo::storage, unqualified(*storage.callee));
  const std::size_t flags = names_dtype ? 7 : 6;  // Set if it is lazily negated or conjugated.
  if (!dtype || (arguments.items.size() > flags && !arguments.item(flags).entries.empty())) {
    return std::nullopt;
  }
  const Bytes memory =
      from_element(storage.tensor->memory(), arguments.item(1).as_integer(), info(*dtype).size);
  return tensor_value(
      Tensor::view(*dtype, arguments.item(2).as_shape(), arguments.item(3).as_shape(), memory),
      storage.text, graph);
}

// Devices without storages, such as Gaudi in lazy mode and XLA: (data, dtype, device, ...).
std::optional<Value> rebuild_from_host(const Value& arguments, Graph& graph) {
  const Value& data = arguments.item(0);
  std::optional<Tensor> tensor = numpy_tensor(data);
  if (tensor) {  // A tensor must keep its own bytes alive.
    std::string scratch;
    graph.charge_bytes(tensor->byte_count());
    tensor = Tensor::view(tensor->dtype(), tensor->shape(), row_major_strides(tensor->shape()),
                          Bytes::owning(std::string(tensor->contiguous_bytes(scratch))));
  } else if (data.is(Value::Kind::kTensor)) {
    tensor = *data.tensor;
  } else {
    return std::nullopt;
  }
  // NumPy has no bfloat16, so those were widened to float32.
  return tensor_value(cast(*tensor, dtype_named_by(arguments.item(1))),
                      device_name(arguments.item(2), graph), graph);
}

// What a call comes to, if it makes a tensor.
std::optional<Value> rebuild_call(const Value& callee, Value& arguments, Graph& graph, int depth) {
  if (!callee.is(Value::Kind::kGlobal)) return std::nullopt;
  check_nesting(depth);
  if (callee.text.starts_with("torch._tensor._rebuild_from_type") ||
      callee.text.starts_with(
          "torch.tensor._rebuild_from_type")) {  // (function, class, arguments, state)
    Value& function = arguments.item(0);
    Value& inner = arguments.item(2);
    if (!inner.is(Value::Kind::kTuple)) inner.expected("a tuple of arguments");
    return rebuild_call(function, inner, graph, depth + 1)
        .value_or(Value{.kind = Value::Kind::kCall, .callee = &function, .arguments = &inner});
  }
  const std::string_view what =
      callee.text.starts_with(kRebuild) ? callee.text.substr(kRebuild.size()) : "";
  if (what == "tensor" || what == "tensor_v2" || what == "tensor_v3") {
    return rebuild_view(what, arguments, graph);
  }
  if (what.starts_with("device_tensor_from_") || what == "xla_tensor" || what == "mlc_tensor") {
    return rebuild_from_host(arguments, graph);
  }
  const bool wraps = what.starts_with("parameter") || callee.text == "torch.nn.parameter.Parameter";
  if (!wraps || arguments.items.empty()) return std::nullopt;
  const Value& data = arguments.item(0);
  if (!data.is(Value::Kind::kTensor) && !is_special_tensor(data)) return std::nullopt;
  return Value{.kind = data.kind,
               .text = data.text,
               .callee = data.callee,
               .arguments = data.arguments,
               .tensor = data.tensor};
}

}  // namespace

std::optional<StorageId> storage_id(const Value& value) {
  if (!value.is(Value::Kind::kPersistentId)) return std::nullopt;
  const Value& id = *value.arguments;
  if (id.items.empty() || id.item(0).text != "storage") return std::nullopt;
  return StorageId{id.item(2).as_text(), id.item(3).as_text(), element_size_of(id.item(1))};
}

void rebuild_tensors(Graph& graph, std::size_t first, const StorageFinder& find_storage) {
  for (std::size_t i = first, end = graph.size(); i < end; ++i) {
    Value& value = graph[i];
    if (const auto id = storage_id(value)) {
      value = storage_value(*value.arguments, *id, find_storage(*id), graph);
    } else if (value.is(Value::Kind::kPersistentId)) {
      // The legacy format saves a module's class as ("module", class, file, source).
      const std::vector<Value*>& fields = value.arguments->items;
      if (fields.size() > 1 && fields[0]->text == "module" && fields[1]->is(Value::Kind::kGlobal)) {
        value = *fields[1];
      }
    } else if (value.is(Value::Kind::kCall)) {
      if (auto rebuilt = rebuild_call(*value.callee, *value.arguments, graph, 0)) {
        value = std::move(*rebuilt);
      }
    }
  }
}

bool is_special_tensor(const Value& value) { return value.maker().starts_with(kRebuild); }

std::optional<Shape> shape_of(const Value& value) {
  if (value.is(Value::Kind::kTensor)) return value.tensor->shape();
  if (!is_special_tensor(value)) return std::nullopt;
  const std::string_view what = value.maker().substr(kRebuild.size());
  if (what == "meta_tensor_no_storage") return value.argument(1).as_shape();
  if (what == "sparse_tensor") {  // (layout, (index tensors..., values, shape, ...))
    for (const Value* field : value.argument(1).items) {
      if (!field->is(Value::Kind::kTensor)) return field->as_shape();
    }
  }
  if (what == "qtensor" || what == "wrapper_subclass" || what.starts_with("tensor")) {
    return value.argument(2).as_shape();
  }
  return std::nullopt;
}

bool is_native(const Value& global) {
  static constexpr auto kContainers = std::to_array<std::string_view>(
      {"collections.OrderedDict", "collections.Counter", "_codecs.encode", "torch.Size",
       "torch.device", "torch.Tensor", "torch.nn.parameter.Parameter",
       "torch.serialization._get_layout", "torch.storage.UntypedStorage"});
  static constexpr auto kBuiltins =
      std::to_array<std::string_view>({"set", "bytes", "bytearray", "complex"});
  static constexpr auto kQuantized = std::to_array<std::string_view>(
      {"qint8", "qint32", "quint8", "quint4x2", "quint2x4", "per_tensor_affine",
       "per_tensor_symmetric", "per_channel_affine", "per_channel_symmetric",
       "per_channel_affine_float_qparams"});
  const std::string_view module = global.text.substr(0, global.integer);
  const std::string_view name = unqualified(global);
  if (module == "builtins" || module == "__builtin__") {
    return std::ranges::count(kBuiltins, name) > 0;
  }
  if (module == "torch" || module == "torch.cuda") {
    if (name.ends_with("Storage") || find_dtype(&DtypeInfo::name, name) ||
        std::ranges::count(kQuantized, name) > 0) {
      return true;
    }
  }
  return std::ranges::count(kContainers, global.text) > 0 || global.text.starts_with(kRebuild) ||
         global.text.starts_with("torch._tensor._rebuild_") || module == "torch.jit._pickle";
}

Dtype dtype_named_by(const Value& global) {
  const auto dtype = find_dtype(&DtypeInfo::name, unqualified(global));
  if (!dtype) throw InputError("a tensor has the unknown dtype '{}'.", global.text);
  return *dtype;
}

}  // namespace rung::weights
