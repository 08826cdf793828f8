#include <fmt/ranges.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/weights.h"
#include "cli/render/table.h"
#include "weights/formats/rebuild.h"
#include "weights/selection.h"

namespace rung::cli {
namespace {

struct InspectOptions {
  std::string file;
  std::optional<std::string> key;
  bool json = false;
};

Json tensors_as_json(const weights::Weights& found) {
  Json tensors = Json::array();
  const std::vector<std::size_t> firsts = found.first_ties();
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const auto& [key, value] = found.entries[i];
    const auto shape = weights::shape_of(*value);
    const bool dense = value->is(weights::Value::Kind::kTensor);
    tensors.push_back({{"key", key},
                       {"shape", shape ? Json(*shape) : Json()},
                       {"dtype", dense ? info(value->tensor->dtype()).name : value->type_name()},
                       {"device", dense && !value->text.empty() ? Json(value->text) : Json()},
                       {"tied_to", firsts[i] != i ? Json(found.entries[firsts[i]].key) : Json()}});
  }
  return tensors;
}

// Of the weights if it is clear which they are, and otherwise of every tensor.
Json inspection(const weights::Checkpoint& checkpoint, const std::optional<std::string>& key) {
  const weights::Survey survey = survey_weights(checkpoint);
  std::optional<weights::Candidate> chosen;
  if (key || survey.is_clear) chosen = choose_weights(checkpoint, survey, key);
  weights::StepBudget budget;
  const weights::Weights found = flatten(chosen ? *chosen->value : *checkpoint.root, budget);

  Json candidates = Json::array();
  for (const weights::Candidate& candidate : survey.candidates) {
    candidates.push_back(candidate.place);
  }
  Json top_level = Json::array();
  if (!chosen || chosen->place != weights::kTopLevel) {
    for (const auto& child : children_of(*checkpoint.root, budget)) top_level.push_back(child.key);
  }
  return {{"format", checkpoint.format},
          {"key", chosen ? Json(chosen->place) : Json()},
          {"candidates", candidates},
          {"top_level", top_level},
          {"devices", devices_of(*checkpoint.root)},
          {"foreign_classes", foreign_classes_of(checkpoint)},
          {"parameters", found.parameter_count()},
          {"tensors", tensors_as_json(found)}};
}

void print_inspection(const Json& found) {
  const auto text = [](const Json& value) {
    return value.is_null() ? "" : value.get<std::string>();
  };
  const auto print = [](std::string_view label, const std::string& value) {
    if (!value.empty()) fmt::print("{:<17}{}\n", label, printable(value));
  };
  const auto joined = [&](const char* name) {
    return fmt::format("{}", fmt::join(found[name].get<std::vector<std::string>>(), ", "));
  };
  print("Format", text(found["format"]));
  print("Top level", shortened(joined("top_level"), 400));
  if (found["key"] != weights::kTopLevel) print("Weights under", text(found["key"]));
  if (found["candidates"].size() > 1) print("Candidates", shortened(joined("candidates"), 400));
  print("Devices", joined("devices"));
  print("Foreign classes", found["foreign_classes"].empty() ? "none" : joined("foreign_classes"));
  print("Parameters", fmt::format("{} in {}", found["parameters"].get<std::uint64_t>(),
                                  counted(std::ssize(found["tensors"]), "tensor")));
  if (found["tensors"].empty()) return;

  Table table({"key", "shape", "dtype", "device", ""});
  for (const Json& tensor : found["tensors"]) {
    table.add({text(tensor["key"]),
               tensor["shape"].is_null()
                   ? ""
                   : weights::format_shape(tensor["shape"].get<weights::Shape>()),
               text(tensor["dtype"]), text(tensor["device"]),
               tensor["tied_to"].is_null() ? "" : "tied to " + text(tensor["tied_to"])});
  }
  fmt::print("\n{}", table.render());
}

}  // namespace

void define_weights_inspect(Command command) {
  auto& options = command.make_options<InspectOptions>();
  command.required("FILE", "FILE", options.file, "A checkpoint: a file, or a folder of shards");
  command.option("--key", "PLACE", options.key, "Where the weights are; '.' lists every tensor");
  command.flag("--json", options.json, "Print JSON");
  command.action([&options] {
    const weights::Checkpoint checkpoint = weights::read_checkpoint(options.file);
    const Json found =
        weights::naming_file(options.file, [&] { return inspection(checkpoint, options.key); });
    if (options.json) {
      fmt::print("{}\n", to_text(found, 2));
    } else {
      print_inspection(found);
    }
    return kSuccess;
  });
}

}  // namespace rung::cli
