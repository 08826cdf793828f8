#include "script/pattern_advice.h"

#include <algorithm>

#include "script/patterns.h"
#include "script/printed_values.h"

namespace rung {
namespace {

constexpr const char* kNumberGroup = R"(([-+]?[.\d][-+.,\de]*|nan|inf))";

// Stands for this text with any other numbers and padding.
std::string pattern_like(std::string_view text) {
  std::string pattern(text);
  RE2::GlobalReplace(&pattern, R"([][\\.*+?(){}|^$])", R"(\\\0)");
  RE2::GlobalReplace(&pattern, R"(\b\d+\b)", R"(\\d+)");
  RE2::GlobalReplace(&pattern, R"(\s+)", R"(\\s+)");
  RE2::GlobalReplace(&pattern, "'", ".");
  return pattern;
}

// How well a label names the metric. Nothing if it names another, as best_val_loss and nll_loss
// do for "loss".
std::optional<int> likeness(std::string_view label, const MetricName& metric) {
  static const RE2 word(R"re(([A-Za-z][\w@/-]*))re", output_regex());
  const MetricName whole(label);
  if (whole.has("best") || (whole.of_training() && !metric.of_training())) return std::nullopt;
  const auto is_of_metric = [&](const std::string& own) {
    return metric.has(own) || own == "val" || own == "test" || own == "avg";
  };
  std::vector<std::string> shared;
  absl::string_view rest = label;
  for (std::string name; RE2::FindAndConsume(&rest, word, &name);) {
    const MetricName part(name);
    if (std::ranges::all_of(part.words(), is_of_metric))
      shared.insert(shared.end(), part.words().begin(), part.words().end());
  }
  for (const std::string& needed : metric.words()) {
    if (needed != "val" && std::ranges::count(shared, needed) == 0) return std::nullopt;
  }
  // A bare "loss" is no validation loss.
  if (metric.has("val") && !whole.of_validation()) return std::nullopt;
  return 2 + (whole.has("val") ? 2 : whole.has("test") ? 1 : 0);
}

}  // namespace

std::optional<PatternAdvice> advise_pattern(const std::string& line, std::string_view metric) {
  static const RE2 number(R"re((?:^|[^\w.@])([-+]?\.?\d))re", output_regex());
  static const RE2 counter(R"re((?i)(?:step|epoch|iter\w*|batch|of the|on the)\W*$)re",
                           output_regex());
  static const RE2 label_end(R"re(([A-Za-z][^|,;]*)$)re", output_regex());
  const MetricName name(metric);
  std::optional<PatternAdvice> best;
  std::size_t label_start = 0;
  absl::string_view rest = line, start;
  while (RE2::FindAndConsume(&rest, number, &start)) {
    const std::size_t at = start.data() - line.data();
    const std::optional<PrintedNumber> value = whole_number(std::string_view(line).substr(at));
    if (!value) continue;
    rest = std::string_view(line).substr(at + value->length);
    const std::string before = line.substr(label_start, at - label_start);
    if (RE2::PartialMatch(before, counter)) continue;  // "Accuracy at step 10: 0.25"
    label_start = at + value->length;
    if (before.find_first_not_of(' ') == std::string::npos && at == before.size() && rest.empty())
      return PatternAdvice{std::string(R"(^\s*)") + kNumberGroup + '$', 1};
    std::string label;
    if (!RE2::PartialMatch(before, label_end, &label)) continue;
    const std::optional<int> like = likeness(label, name);
    if (like && (!best || *like > best->likeness))
      best = {R"(\b)" + pattern_like(label) + kNumberGroup, *like};
  }
  return best;
}

}  // namespace rung
