#include "script/printed_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dotted_names.h"
#include "base/errors.h"
#include "base/json.h"
#include "script/patterns.h"

namespace rung {
namespace {

constexpr std::size_t kMostPairs = 200;
// Of a number that is given in full, which may have been a float32.
constexpr double kLeastRounding = 1e-7;

// The word at the end of `text`, if a single space follows it; it is removed from `text`.
std::string_view take_word_before(std::string_view& text) {
  if (!text.ends_with(' ')) return {};
  std::size_t start = text.size() - 1;
  while (start > 0 && (std::isalnum(static_cast<unsigned char>(text[start - 1])) != 0 ||
                       text[start - 1] == '.' || text[start - 1] == '_'))
    --start;
  const std::string_view word = text.substr(start, text.size() - 1 - start);
  if (word.empty() || std::isalpha(static_cast<unsigned char>(word[0])) == 0) return {};
  text = text.substr(0, start);
  return word;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  const MetricName name(word);
  return name.words().size() == 1 && std::ranges::count(words, name.words()[0]) > 0;
}

// As in runs/epoch=3-val_loss=0.25.ckpt. The text is that on each side of a name and its number.
bool is_in_a_path(std::string_view before, std::string_view name, std::string_view after) {
  static const RE2 goes_on(R"re([^\s,;|'"]*?(?:\.[A-Za-z]\w*(?:[\s,;'")]|\.?$)|/\S\S))re",
                           output_regex());
  absl::string_view rest = after;
  const std::string_view lead = before.substr(before.find_last_of(" \t,;|'\"") + 1);
  return RE2::Consume(&rest, goes_on) || lead.find('/') != lead.npos ||
         name.find("/.") != name.npos;
}

// The data that a whole line is about, if it is headed as "Test set: loss 0.3, accuracy 0.9" or
// "val Loss: 0.3 Acc: 0.9" is, and names no other.
std::string split_of_line(std::string_view line) {
  static const RE2 heading(
      R"re((?i)(?:^\W*|[|\]-] +|\d:? +)(val|valid|validation|eval|evaluation|dev|test))re"
      R"re((?: set| results?| set results)?(?: *[:|\]-] +|: *| +[a-z]+ *[:=] *\S+,? +[a-z]+ *[:=]))re",
      output_regex());
  static const RE2 two_splits(R"re((?i)train|test.*\b(?:val|dev)|\b(?:val|dev).*test)re",
                              output_regex());
  std::string split;
  return RE2::PartialMatch(line, heading, &split) && !RE2::PartialMatch(line, two_splits) ? split
                                                                                          : "";
}

}  // namespace

std::optional<PrintedNumber> whole_number(std::string_view text) {
  static const RE2 number(
      R"re(([-+]?(?:[1-9]\d{0,2}(?:,\d{3})+\b(?:\.\d+)?|\d+[.,]\d+|\d+|\.\d+|(?i:nan|inf(?:inity)?)\b)))re"
      R"re((?:\.?[eE]([-+]?\d+))?(?:/(\d+)\b)?)re",
      output_regex());
  static const RE2 goes_on(R"re([.,:/_]\d|[kKMGB]\b|[xX][\da-f]|[eE][-+]|\d)re", output_regex());
  static const RE2 in_thousands(R"re([-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?)re", output_regex());
  absl::string_view rest = text;
  std::string digits, exponent, divisor;
  if (!RE2::Consume(&rest, number, &digits, &exponent, &divisor)) return std::nullopt;
  PrintedNumber read{.length = text.size() - rest.size()};
  if (RE2::Consume(&rest, goes_on)) return std::nullopt;
  if (RE2::FullMatch(digits, in_thousands)) std::erase(digits, ',');
  std::ranges::replace(digits, ',', '.');
  const std::size_t point = digits.find('.');
  const double scale = std::strtod(("1e" + exponent).c_str(), nullptr);
  const int decimals = point == std::string::npos ? 0 : static_cast<int>(digits.size() - point - 1);
  read.value = std::strtod((digits + 'e' + exponent).c_str(), nullptr);
  read.tolerance = 0.5 * scale * std::pow(10, -decimals);
  if (!divisor.empty()) {
    if (point != std::string::npos) return std::nullopt;
    read.value /= std::strtod(divisor.c_str(), nullptr);
    read.tolerance = 0;
  }
  read.tolerance += std::isfinite(read.value) ? kLeastRounding * std::abs(read.value) : 0;
  return read;
}

double tolerance_of(double value) {
  return whole_number(fmt::format("{}", value)).value_or(PrintedNumber()).tolerance;
}

Metrics metrics_in_json(std::string_view text) {
  Metrics metrics;
  // Python writes these three, which JSON lacks.
  static const RE2 non_finite(R"re((: *)(-?)(?:(NaN)|Infinity)\b)re", output_regex());
  std::string strict(text);
  RE2::GlobalReplace(&strict, non_finite, R"(\1"\2\3inf")");
  try {
    const Json object = parse_json(strict, "a line", 10 * kMostPairs);
    const Json leaves = object.is_object() ? flattened(object) : Json::object();
    for (const auto& [name, value] : leaves.items()) {
      if (value == "NaNinf") {
        metrics[name] = std::nan("");
      } else if (value.is_number() || value == "inf" || value == "-inf" || value == "nan") {
        metrics[name] = number_from_json(value);
      }
    }
  } catch (const InputError&) {
    return {};
  }
  return metrics;
}

bool counts_batches(std::string_view line) {
  static const RE2 counter(R"re(((?i:epochs?|steps?|iter\w*):? *)?\[ *\d+/ *\d+[\] ])re",
                           output_regex());
  absl::string_view rest = line;
  for (std::string of_epochs; RE2::FindAndConsume(&rest, counter, &of_epochs);) {
    if (of_epochs.empty()) return true;
  }
  return false;
}

struct PrintedValues::Pair {
  std::string name;
  std::string split;  // The word before it, if that says which data it is of.
  bool has_sign;      // A colon or an equals sign, and not only a space.
  bool is_ratio;
  PrintedNumber number;
};

PrintedValues::PrintedValues(std::vector<std::string> wanted) : wanted_(std::move(wanted)) {
  std::string names;
  for (const std::string& name : wanted_) names += RE2::QuoteMeta(name) + '|';
  pair_ = std::make_unique<RE2>(
      '(' + names +
          R"re([A-Za-z_][\w./@-]*)(['"]? *[=:]\s*['"]?|\s+)(?:[\w.]+\(\[?)?\$?)re"
          R"re(([-+]?(?:\.?\d|(?i:nan|inf))))re",
      output_regex());
}

PrintedValues::~PrintedValues() = default;

std::vector<PrintedValues::Pair> PrintedValues::pairs_in(std::string_view text) const {
  static const RE2 average(R"re( *\( *([-+.\de]+)\))re", output_regex());
  const bool has_means = counts_batches(text);
  std::vector<Pair> pairs;
  absl::string_view rest = text, name, separator, start;
  while (pairs.size() < kMostPairs &&
         RE2::FindAndConsume(&rest, *pair_, &name, &separator, &start)) {
    rest = text.substr(start.data() - text.data());
    std::optional<PrintedNumber> number = whole_number(rest);
    if (!number) continue;
    const bool is_ratio = rest.substr(0, number->length).find('/') != rest.npos;
    rest.remove_prefix(number->length);
    std::string_view before = text.substr(0, name.data() - text.data());
    if (is_in_a_path(before, name, rest)) continue;
    // "[3/8] Loss 0.5 (0.7)" shows one batch's, and then the mean so far.
    if (absl::string_view mean; has_means && RE2::Consume(&rest, average, &mean))
      number = whole_number(mean);
    std::string_view word = take_word_before(before), split;
    if (is_among(word, {"avg", "average", "mean", "set"})) word = take_word_before(before);
    if (is_among(word, {"val", "train", "test"}))
      split = std::exchange(word, take_word_before(before));
    if (!number || is_among(word, {"best", "lowest", "highest", "min", "max"})) continue;
    pairs.push_back({std::string(name), std::string(split),
                     separator.find_first_of("=:") != separator.npos, is_ratio, *number});
  }
  return pairs;
}

PrintedValues::Line PrintedValues::read(const std::string& text) {
  const std::string& metric = wanted_.front();
  if (const std::size_t open = text.find('{'), close = text.rfind('}');
      open < close && close != std::string::npos) {
    if (Metrics object = metrics_in_json(text.substr(open, close - open + 1)); !object.empty()) {
      has_come_as_spelt_ = has_come_as_spelt_ || object.contains(metric);
      if (!has_come_as_spelt_ && MetricName(metric).of_validation())
        add_wanted_names(object, wanted_);
      if (!object.contains(metric)) return {};
      return {object, tolerance_of(object.at(metric))};
    }
  }
  const std::vector<Pair> pairs = pairs_in(text);
  if (pairs.empty()) return {};
  const std::string heading = split_of_line(text);
  Line line;
  for (const std::string& name : wanted_) {
    const MetricName meant(name);
    // A plain "loss" is shown all through training, so only its own spelling will do.
    const bool may_differ = (name != metric || !has_come_as_spelt_) && meant != MetricName("loss");
    const auto likeness = [&](const Pair& pair) {
      if (pair.has_sign && pair.name == name) return MetricName(pair.split).has("val") ? 4 : 3;
      if (!may_differ) return 0;
      if (MetricName(pair.split + ' ' + pair.name) == meant) return 2;
      const bool is_it =
          pair.split.empty()
              ? !heading.empty() && MetricName(heading + ' ' + pair.name) == meant
              : MetricName(pair.name) == meant && !MetricName(pair.split).of_training();
      return is_it ? 1 : 0;
    };
    const auto best = std::ranges::max_element(pairs, {}, likeness);
    const int how_like = best == pairs.end() ? 0 : likeness(*best);
    if (how_like > 0) line.metrics[name] = best->number.value;
    if (name != metric) continue;
    if (how_like == 0) return {};
    has_come_as_spelt_ = has_come_as_spelt_ || how_like > 2;
    line.tolerance = best->number.tolerance;
  }
  for (const Pair& pair : pairs) {
    if (pair.is_ratio || (!pair.has_sign && pair.split.empty())) continue;
    std::string name =
        pair.split.empty() ? pair.name : MetricName(pair.split).words()[0] + '_' + pair.name;
    if (!pair.split.empty()) {
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    }
    line.metrics.try_emplace(name, pair.number.value);
  }
  return line;
}

}  // namespace rung
