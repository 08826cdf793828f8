#include "weights/inspection.h"

#include "base/lists.h"
#include "weights/formats/rebuild.h"
#include "weights/quantized.h"
#include "weights/selection.h"

namespace rung::weights {
namespace {

std::string dtype_or_type_of(const Value& value) {
  if (is_quantized_tensor(value)) return quantized_dtype_name(value);
  return std::string(value.is(Value::Kind::kTensor) ? info(value.tensor->dtype()).name
                                                    : value.type_name());
}

std::vector<Inspection::Entry> described_entries(const Weights& weights, StepBudget& budget) {
  std::vector<Inspection::Entry> entries;
  const std::vector<std::size_t> firsts = weights.first_ties();
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const auto& [key, value] = weights.entries[i];
    const Value& shown = unpacked_weight(weights.entries[i], budget);
    Inspection::Entry entry{key, shape_of(shown), dtype_or_type_of(shown)};
    if (&shown != value) entry.dtype.insert(0, "packed ");
    if (value->is(Value::Kind::kTensor) && !value->text.empty()) entry.device = value->text;
    if (firsts[i] != i) entry.tied_to = weights.entries[firsts[i]].key;
    entries.push_back(std::move(entry));
  }
  return entries;
}

Inspection inspection_of(const Checkpoint& checkpoint, const std::optional<std::string>& place) {
  Inspection found{.format = std::string(checkpoint.format)};
  const Survey survey = survey_weights(checkpoint);
  Value* listed = checkpoint.root;
  if (place || survey.is_clear) {
    const Candidate chosen = choose_weights(checkpoint, survey, place);
    found.place = chosen.place;
    listed = chosen.value;
  }
  StepBudget budget;
  const Weights weights = flatten(*listed, budget);
  found.candidates = transformed(survey.candidates, &Candidate::place);
  if (found.place != kTopLevel)
    found.top_level = transformed(children_of(*checkpoint.root, budget), &Weights::Entry::key);
  for (const std::string_view name : devices_of(*checkpoint.root)) found.devices.emplace_back(name);
  for (const std::string_view name : foreign_classes_of(checkpoint))
    found.foreign_classes.emplace_back(name);
  found.parameters = weights.parameter_count();
  found.entries = described_entries(weights, budget);
  return found;
}

}  // namespace

Inspection inspect(const Path& file, const std::optional<std::string>& place) {
  const Checkpoint checkpoint = read_checkpoint(file);
  return naming_file(file, [&] { return inspection_of(checkpoint, place); });
}

}  // namespace rung::weights
