#include "weights/formats/torch_writer.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "weights/pickle/pickler.h"
#include "weights/zip/writer.h"

namespace rung::weights {
namespace {

std::uintptr_t address_of(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.origin());
}

// Splits tensors into groups whose memory overlaps, each led by its lowest address.
std::vector<std::vector<const Value*>> group_by_memory(std::span<const Value* const> tensors) {
  // Tensors can share a storage only if they have one dtype and lie whole elements apart.
  const auto kind = [&](std::size_t i) {
    const Tensor& tensor = *tensors[i]->tensor;
    return std::tuple(tensor.dtype(), address_of(tensor) % info(tensor.dtype()).size);
  };
  std::vector<std::size_t> order(tensors.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, {}, [&](std::size_t i) {
    return std::tuple(kind(i), address_of(*tensors[i]->tensor), i);
  });

  // Each group stands where its leader does, so that the file does not depend on addresses.
  std::vector<std::vector<const Value*>> groups(tensors.size());
  std::size_t leader = 0;
  std::uintptr_t end = 0;
  for (const std::size_t i : order) {
    const Tensor& tensor = *tensors[i]->tensor;
    if (tensor.element_count() == 0) {
      groups[i].push_back(tensors[i]);
      continue;
    }
    if (address_of(tensor) >= end || kind(i) != kind(leader)) {
      leader = i;
      end = 0;
    }
    end = std::max(end, address_of(tensor) + std::max<std::size_t>(tensor.memory().view.size(), 1));
    groups[leader].push_back(tensors[i]);
  }
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

// Decides the file's storages, and spells each tensor as the call that rebuilds it from one.
class StoragePlan {
 public:
  explicit StoragePlan(const Value& root) {
    std::vector<const Value*> tensors;
    for (const Value* value : reachable_from(root)) {
      if (value->is(Value::Kind::kTensor)) tensors.push_back(value);
      if (value->is(Value::Kind::kStorage)) {
        substitutes_[value] = add_storage(*value->tensor, value->callee, value->integer);
      }
    }
    for (const auto& group : group_by_memory(tensors)) place(group);
  }

  const Substitutes& substitutes() const { return substitutes_; }
  const std::vector<Tensor>& storages() const { return storages_; }

 private:
  void place(const std::vector<const Value*>& group) {
    const Tensor& leader = *group.front()->tensor;
    const DtypeInfo& dtype = info(leader.dtype());
    const auto offset_of = [&](const Tensor& tensor) {
      return address_of(tensor) - address_of(leader);
    };
    std::size_t extent = 0;
    for (const Value* member : group) {
      extent = std::max(extent, offset_of(*member->tensor) + member->tensor->memory().view.size());
    }
    const bool has_gaps = group.size() == 1 && extent > leader.byte_count();
    const bool packed = leader.is_computed() || has_gaps;
    const std::string_view whole(static_cast<const char*>(leader.origin()), extent);
    const Shape length{static_cast<std::int64_t>(extent / dtype.size)};
    const Tensor contents = packed ? leader : Tensor(leader.dtype(), length, whole);
    const bool typed = !dtype.storage.empty();
    Value* storage = add_storage(
        contents,
        typed ? global("torch", dtype.storage) : global("torch.storage", "UntypedStorage"),
        typed ? contents.element_count() : contents.byte_count());

    for (const Value* member : group) {
      const Tensor& tensor = *member->tensor;
      std::vector<Value*> arguments{
          storage,
          graph_.integer(offset_of(tensor) / dtype.size),
          graph_.integers(tensor.shape()),
          graph_.integers(packed ? row_major_strides(tensor.shape()) : tensor.strides()),
          requires_grad_,
          graph_.call(global("collections", "OrderedDict"), {})};  // The backward hooks.
      if (!typed) arguments.push_back(global("torch", dtype.name));
      substitutes_[member] =
          graph_.call(global("torch._utils", typed ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3"),
                      std::move(arguments));
    }
  }

  Value* add_storage(const Tensor& contents, Value* type, std::int64_t length) {
    Value* id = graph_.tuple({storage_word_, type, graph_.text(std::to_string(storages_.size())),
                              cpu_, graph_.integer(length)});
    storages_.push_back(contents);
    return graph_.add({.kind = Value::Kind::kPersistentId, .arguments = id});
  }

  Value* global(std::string_view module, std::string_view name) {
    Value*& known = globals_[name];
    if (known == nullptr) known = graph_.global(module, name);
    return known;
  }

  Graph graph_;
  Value* storage_word_ = graph_.text("storage");
  Value* cpu_ = graph_.text("cpu");
  Value* requires_grad_ = graph_.boolean(false);
  std::map<std::string_view, Value*> globals_;
  Substitutes substitutes_;
  std::vector<Tensor> storages_;
};

}  // namespace

void write_torch_zip(const Value& root, FileSink& out) {
  const StoragePlan plan(root);
  ZipWriter zip(out);
  zip.add("archive/data.pkl", pickle(root, plan.substitutes()));
  zip.add("archive/byteorder", "little");
  for (std::size_t key = 0; key < plan.storages().size(); ++key) {
    const Tensor& storage = plan.storages()[key];
    zip.add(fmt::format("archive/data/{}", key), storage.byte_count(),
            [&](Sink& sink) { storage.write_to(sink); });
  }
  zip.add("archive/version", "3\n");
  zip.finish();
}

}  // namespace rung::weights
