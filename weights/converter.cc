#include "weights/converter.h"

#include <fmt/ranges.h>

#include <cctype>

#include "base/lists.h"
#include "base/text.h"
#include "weights/cast.h"
#include "weights/comparison.h"
#include "weights/formats/safetensors.h"
#include "weights/formats/torch_writer.h"
#include "weights/plain.h"
#include "weights/quantized.h"

namespace rung::weights {
namespace {

// "a, b, c and 5 more".
template <typename Names>
std::string first_few(const Names& names) {
  constexpr std::size_t kShown = 8;
  if (names.size() <= kShown) return joined(names);
  return fmt::format("{} and {} more",
                     fmt::join(names.begin(), std::next(names.begin(), kShown), ", "),
                     names.size() - kShown);
}

// People type "model" for "model.".
std::string with_dot(const std::string& prefix) {
  const bool ends_in_word =
      !prefix.empty() && std::isalnum(static_cast<unsigned char>(prefix.back())) != 0;
  return ends_in_word ? prefix + '.' : prefix;
}

}  // namespace

Converter::Converter(Checkpoint& checkpoint, const ConvertOptions& options,
                     const Weights* reference)
    : checkpoint_(&checkpoint), options_(&options), reference_(reference) {
  const Survey survey = survey_weights(checkpoint);
  if (has_weights_to_mend(survey)) {
    mend(choose_weights(checkpoint, survey, options.key), survey);
  } else {
    StepBudget budget;
    weights_ = flatten(*checkpoint.root, budget);
  }
  if (options.keep_all) output_ = checkpoint.root;
  report_devices();
}

// Keeping everything needs no choice, unless the options say to change the weights.
bool Converter::has_weights_to_mend(const Survey& survey) const {
  const ConvertOptions& asked = *options_;
  return !asked.keep_all || survey.is_clear || asked.key || asked.like || asked.dtype ||
         !asked.strip_prefix.empty() || !asked.add_prefix.empty();
}

void Converter::mend(const Candidate& chosen, const Survey& survey) {
  StepBudget budget;
  weights_ = flatten(*chosen.value, budget);
  weights_.require_state_dict();
  if (!options_->keep_all) report_choice(chosen, survey);
  if (reference_ != nullptr) {
    match_reference();
  } else {
    change_prefixes();
  }
  if (options_->dtype) change_dtype(*options_->dtype);

  Graph& graph = checkpoint_->graph;
  output_ = weights_.to_value(graph);
  if (options_->keep_all && !changes_.empty()) {
    for (const auto& [key, value] : weights_.others) {
      output_->entries.emplace_back(graph.text(key), value);
    }
    // The old value may be an entry of the new one, as a bare tensor is.
    Value* moved = graph.add(*chosen.value);
    for (auto& [key, value] : output_->entries) value = value == chosen.value ? moved : value;
    *chosen.value = *output_;
  }
}

void Converter::report_choice(const Candidate& chosen, const Survey& survey) {
  if (chosen.place != kTopLevel) {
    changes_.push_back(
        fmt::format("took the weights under '{}', and left out the rest", chosen.place));
  }
  std::vector<std::string_view> passed_over;
  for (const Candidate& other : survey.candidates) {
    if (other.value != chosen.value && other.place != kTopLevel) {
      passed_over.emplace_back(other.place);
    }
  }
  if (!options_->key && chosen.place != kTopLevel && !passed_over.empty()) {
    changes_.push_back(fmt::format("passed over the tensors under {}; --key chooses those",
                                   first_few(passed_over)));
  }
  if (is_module(*chosen.value)) {
    changes_.push_back(fmt::format("took the state dict of a whole {}", chosen.value->type_name()));
  }
  if (is_any_tensor(*chosen.value)) changes_.emplace_back("gave a bare tensor the key 'tensor'");
  const auto others = transformed(weights_.others, &Weights::Entry::key);
  if (!others.empty()) {
    changes_.push_back(fmt::format("left out what is no weight: {}", first_few(others)));
  }
}

void Converter::change_prefixes() {
  const std::string& prefix = options_->strip_prefix;
  const auto strip = [&] {
    return strip_prefix(weights_, with_dot(prefix), changes_) ||
           strip_prefix(weights_, prefix, changes_);
  };
  const auto unwrap = [&] {
    if (!options_->keep_keys) remove_wrappers(weights_, changes_);
  };
  // The prefix may be given with the wrappers' or without them.
  if (!prefix.empty() && !strip()) {
    unwrap();
    if (!strip()) {
      throw InputError("no key starts with '{}'; the first is '{}'.", prefix,
                       weights_.entries.empty() ? "" : weights_.entries[0].key);
    }
  }
  unwrap();
  add_prefix(weights_, with_dot(options_->add_prefix), changes_);
}

void Converter::match_reference() {
  infer_prefix_change(weights_, *reference_).apply(weights_, changes_);
  const Mismatches left = compare(weights_, *reference_);
  if (left.empty()) return;
  if (left.unexpected.size() == weights_.entries.size()) {
    throw InputError(
        "no change of prefix gives it the keys of {}; `rung weights check` lists both.",
        options_->like->string());
  }
  changes_.push_back(
      fmt::format("left keys that differ from the reference's: {}; `rung weights check` lists them",
                  left.summary()));
}

void Converter::change_dtype(Dtype dtype) {
  for (const auto& [key, value] : weights_.entries) {
    if (!marks_quantized_layer(key, *value)) continue;
    throw InputError(
        "'{}' belongs to a quantized layer, whose scales and biases must keep their dtypes; leave "
        "out --dtype.",
        key);
  }
  const std::vector<std::size_t> firsts = weights_.first_ties();
  std::int64_t count = 0;
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    Weights::Entry& entry = weights_.entries[i];
    if (is_opaque_key(entry.key)) continue;
    if (!entry.value->is(Value::Kind::kTensor)) {
      changes_.push_back(
          fmt::format("left the dtype of '{}', which is no dense tensor", entry.key));
      continue;
    }
    const Tensor& tensor = *entry.value->tensor;
    if (tensor.dtype() == dtype || !is_castable(tensor.dtype())) continue;
    // A tie's first holder is cast by now, and comes through unchanged.
    const Tensor& source = *weights_.entries[firsts[i]].value->tensor;
    Value* made = checkpoint_->graph.tensor(
        cast(source, dtype, [this, key = entry.key] { overflowed_.push_back(key); }));
    made->text = entry.value->text;
    entry.value = made;
    ++count;
  }
  if (count > 0) {
    changes_.push_back(
        fmt::format("converted {} to {}", counted(count, "tensor"), info(dtype).name));
  }
}

void Converter::report_devices() {
  std::set<std::string_view> devices = devices_of(*output_);
  devices.erase("cpu");
  if (!devices.empty()) {
    changes_.push_back(fmt::format("moved tensors from {} to the CPU", first_few(devices)));
  }
  std::vector<std::string_view> valueless;
  for (const auto& [key, value] : weights_.entries) {
    if (value->maker().ends_with("._rebuild_meta_tensor_no_storage")) valueless.emplace_back(key);
  }
  if (!valueless.empty()) {
    changes_.push_back(
        fmt::format("left on the meta device, as they have no values: {}", first_few(valueless)));
  }
}

StateDict Converter::dense_tensors() {
  StateDict tensors;
  std::vector<std::string> dropped;
  std::vector<std::string> untied;
  const std::vector<std::size_t> firsts = weights_.first_ties();
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const auto& [key, value] = weights_.entries[i];
    if (value->is(Value::Kind::kTensor)) {
      tensors.push_back({key, *value->tensor});
      if (firsts[i] != i) untied.push_back(key);
    } else if (key.ends_with("_extra_state")) {
      dropped.push_back(key);
    } else if (marks_quantized_layer(key, *value)) {
      throw InputError(
          "'{}' belongs to a quantized layer, which safetensors cannot hold; write a .pt file.",
          key);
    } else {
      throw InputError(
          "'{}' is no dense tensor ({}), so safetensors cannot hold it; write a .pt file.", key,
          value->type_name());
    }
  }
  if (!untied.empty()) {
    changes_.push_back(
        fmt::format("copied tied weights, as safetensors has no ties: {}", first_few(untied)));
  }
  if (!dropped.empty()) {
    changes_.push_back(
        fmt::format("left out state that safetensors cannot hold: {}", first_few(dropped)));
  }
  return tensors;
}

Conversion Converter::write(OutputFormat format, FileSink& out) {
  Conversion done{weights_.entries.size(), weights_.parameter_count()};
  if (format == OutputFormat::kSafetensors) {
    const StateDict tensors = dense_tensors();
    done.tensors = tensors.size();
    write_safetensors(tensors, out);
  } else {
    const PlainCopy plain = make_plain(*output_, checkpoint_->graph);
    if (!plain.replaced.empty()) {
      changes_.push_back(fmt::format("made plain data of {}", first_few(plain.replaced)));
    }
    if (plain.has_script_objects) {
      changes_.emplace_back(
          "kept packed quantized weights, which torch.load opens only within "
          "torch.serialization.safe_globals([torch.ScriptObject])");
    }
    write_torch_zip(*plain.value, out);
  }
  if (!overflowed_.empty()) {
    changes_.push_back(fmt::format("values too large for {} became infinite in {}",
                                   info(*options_->dtype).name, first_few(overflowed_)));
  }
  done.changes = std::move(changes_);
  return done;
}

}  // namespace rung::weights
