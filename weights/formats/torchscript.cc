#include "weights/formats/torchscript.h"

#include <algorithm>
#include <map>
#include <set>

#include "weights/quantized.h"

namespace rung::weights {
namespace {

struct ScriptClass {
  std::set<std::string_view> parameters;
  std::set<std::string_view> buffers;
};

// The names in a line such as:  __parameters__ = ["weight", "bias", ]
std::set<std::string_view> quoted_names(std::string_view line) {
  std::set<std::string_view> names;
  for (std::size_t open = line.find('"'); open != line.npos;) {
    const std::size_t close = line.find('"', open + 1);
    if (close == line.npos) break;
    names.insert(line.substr(open + 1, close - open - 1));
    open = line.find('"', close + 1);
  }
  return names;
}

std::map<std::string_view, ScriptClass> module_classes(std::string_view source) {
  constexpr std::string_view kOpening = "class ";
  constexpr std::string_view kBase = "(Module):";
  std::map<std::string_view, ScriptClass> classes;
  ScriptClass* current = nullptr;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (line.starts_with(kOpening)) {
      const std::string_view name = line.substr(kOpening.size(), line.find('(') - kOpening.size());
      current = line.ends_with(kBase) ? &classes[name] : nullptr;
    } else if (current != nullptr && line.starts_with("  __parameters__ = ")) {
      current->parameters = quoted_names(line);
    } else if (current != nullptr && line.starts_with("  __buffers__ = ")) {
      current->buffers = quoted_names(line);
    }
  }
  return classes;
}

class ScriptSources {
 public:
  explicit ScriptSources(SourceFinder find_source) : find_source_(std::move(find_source)) {}

  // Null unless the value is a script module.
  const ScriptClass* class_of(const Value& value) {
    if (!value.maker().starts_with("__torch__.")) return nullptr;
    const std::string_view module = value.maker().substr(0, value.callee->integer);
    const auto [file, is_new] = files_.try_emplace(module);
    if (is_new) {
      std::string path(module);
      std::ranges::replace(path, '.', '/');
      file->second = module_classes(find_source_(fmt::format("code/{}.py", path)));
    }
    const auto found = file->second.find(value.maker().substr(module.size() + 1));
    return found == file->second.end() ? nullptr : &found->second;
  }

 private:
  SourceFinder find_source_;
  std::map<std::string_view, std::map<std::string_view, ScriptClass>> files_;
};

}  // namespace

void sort_script_attributes(Graph& graph, std::size_t first, const SourceFinder& find_source) {
  ScriptSources sources(find_source);
  for (std::size_t i = first, end = graph.size(); i < end; ++i) {
    Value& module = graph[i];
    const ScriptClass* declared = sources.class_of(module);
    if (declared == nullptr) continue;
    if (module.state == nullptr || !module.state->is_dict()) {
      throw InputError(
          "the script module {} packs its own state, which only running its code unpacks.",
          module.maker());
    }
    graph.charge_bytes(module.state->entries.size() * sizeof(Value::Entry));
    Value* parameters = graph.dict();
    Value* buffers = graph.dict();
    Value* modules = graph.dict();
    Value* sorted = graph.dict();
    sorted->entries = {{graph.text("_parameters"), parameters},
                       {graph.text("_buffers"), buffers},
                       {graph.text("_modules"), modules}};
    for (const Value::Entry& entry : module.state->entries) {
      if (declared->parameters.contains(entry.first->text)) parameters->entries.push_back(entry);
      if (declared->buffers.contains(entry.first->text)) buffers->entries.push_back(entry);
      if (sources.class_of(*entry.second) != nullptr) modules->entries.push_back(entry);
      if (is_packed_object(*entry.second)) sorted->entries.push_back(entry);
    }
    module.state = sorted;
  }
}

}  // namespace rung::weights
