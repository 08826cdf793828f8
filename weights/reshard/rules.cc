#include "weights/reshard/rules.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/yaml/document.h"
#include "weights/bounds.h"

namespace rung::weights {
namespace {

constexpr std::string_view kEvo2Name = "evo2";

// filter.t counts positions, so it is left out of the comparison of hidden sizes.
constexpr std::string_view kEvo2Rules = R"(rules:
  - {names: word_embeddings.weight, split: 0, hidden: 1}
  - {names: mixer.dense_projection.weight, split: 0, hidden: 1}
  - {names: "mlp.{w1,w2}.weight", split: 0, hidden: 1}
  - {names: mixer.dense.weight, split: 1, hidden: 0}
  - {names: mlp.w3.weight, split: 1, hidden: 0}
  - {names: mixer.hyena_proj_conv.short_conv_weight, split: 0}
  - {names: mixer.mixer.conv_bias, split: 0}
  - {names: "mixer.mixer.filter.{decay,gamma,h,p,R}", split: 0}
  - {names: mixer.mixer.short_conv.short_conv_weight, split: 0}
  - {names: "{input,post_attention,pre_mlp,outer_mlp}_layernorm.weight", split: replicated, hidden: 0}
  - {names: mixer.dense.bias, split: replicated, hidden: 0}
  - {names: norm.weight, split: replicated, hidden: 0}
  - {names: mixer.mixer.filter.t, split: replicated}
  - {names: mixer.rotary_emb.inv_freq, split: replicated}
)";

constexpr std::size_t kMaxPatterns = 1000;
constexpr std::size_t kMaxPatternBytes = 1000;
constexpr std::int64_t kMaxParts = 1024;

// Adds "a.x" and "b.x" for "{a,b}.x".
void expand_braces(const std::string& pattern, const Field& field,
                   std::vector<std::string>& patterns) {
  const std::size_t close = pattern.find('}');
  const std::size_t open = pattern.rfind('{', close);
  if (open == pattern.npos && close == pattern.npos) {
    if (patterns.size() == kMaxPatterns) {
      field.fail(fmt::format("a rule may have at most {} names.", kMaxPatterns));
    }
    patterns.push_back(pattern);
    return;
  }
  if (open == pattern.npos || close == pattern.npos) {
    field.expected("a pattern whose braces pair up");
  }
  for (std::size_t start = open + 1; start <= close;) {
    const std::size_t end = std::min(pattern.find(',', start), close);
    expand_braces(
        pattern.substr(0, open) + pattern.substr(start, end - start) + pattern.substr(close + 1),
        field, patterns);
    start = end + 1;
  }
}

std::vector<Field> one_or_more(const Field& field) {
  return field.at_least_one("a value, or a list of at least one");
}

std::size_t parse_axis(const Field& field) { return field.integer(0, kMaxDimensions - 1); }

std::vector<std::int64_t> parse_parts(const Field& field) {
  if (!field.json().is_array()) return std::vector<std::int64_t>(field.integer(1, kMaxParts), 1);
  std::vector<std::int64_t> sizes;
  for (const Field& size : one_or_more(field)) sizes.push_back(size.integer(1, 1 << 24));
  // In lowest terms, so that sizes may be given as they are in the whole model.
  const std::int64_t unit =
      std::reduce(sizes.begin(), sizes.end(), sizes[0], std::gcd<std::int64_t, std::int64_t>);
  for (std::int64_t& size : sizes) size /= unit;
  return sizes;
}

ShardRule parse_shard_rule(const Field& field) {
  field.allow_keys({"names", "layers", "split", "hidden", "parts"});
  // Taken as absent, an empty `parts` or `layers` would make a wrong model without a word.
  for (const Field& member : field.members()) {
    if (member.json().is_null()) member.expected("given a value, or left out");
  }
  ShardRule rule;
  std::vector<std::string> names;
  for (const Field& name : one_or_more(field.at("names"))) {
    names.push_back(name.text());
    if (names.back().size() > kMaxPatternBytes) {
      name.expected(fmt::format("at most {} bytes", kMaxPatternBytes));
    }
    expand_braces(names.back(), name, rule.patterns);
  }
  rule.label = joined(names);
  if (const auto layers = field.find("layers")) {
    for (const Field& layer : one_or_more(*layers)) rule.layers.push_back(layer.integer(0));
    rule.label += fmt::format(" (layers {})", fmt::join(rule.layers, ", "));
  }

  const Field split = field.at("split");
  if (split.json().is_number()) {
    rule.split_axis = parse_axis(split);
  } else if (split.json() != "replicated") {
    split.expected("the number of an axis, or 'replicated'");
  }
  if (const auto hidden = field.find("hidden")) {
    rule.hidden_axis = parse_axis(*hidden);
    if (rule.hidden_axis == rule.split_axis) {
      hidden->fail(fmt::format(
          "'{}' would be split along its hidden axis, {}; every rank needs all of that axis.",
          rule.label, *rule.hidden_axis));
    }
  }
  if (const auto parts = field.find("parts")) {
    if (!rule.split_axis) {
      parts->fail("parts lie along the split axis, and a replicated tensor has none.");
    }
    rule.parts = parse_parts(*parts);
  }
  return rule;
}

std::optional<std::int64_t> layer_of(std::string_view key) {
  for (const std::string& part : split_at(key, '.')) {
    if (const auto layer = parse_number<std::int64_t>(part)) return layer;
  }
  return std::nullopt;
}

}  // namespace

bool ShardRule::matches(std::string_view key) const {
  if (!layers.empty() && std::ranges::count(layers, layer_of(key).value_or(-1)) == 0) return false;
  const std::string dotted = fmt::format(".{}", key);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch(("*." + pattern).c_str(), dotted.c_str(), 0) == 0;
  });
}

std::vector<ShardRule> load_shard_rules(const std::string& name_or_path) {
  if (name_or_path != kEvo2Name && !std::filesystem::exists(name_or_path)) {
    throw InputError("{} does not exist; --rules takes a YAML file, or '{}'.", name_or_path,
                     kEvo2Name);
  }
  const YamlDocument document = name_or_path == kEvo2Name
                                    ? YamlDocument::parse(std::string(kEvo2Rules), name_or_path)
                                    : YamlDocument::load(name_or_path);
  try {
    document.root().allow_keys({"extends", "rules"});
    std::vector<ShardRule> rules;
    for (const Field& rule : document.root().at("rules").elements()) {
      rules.push_back(parse_shard_rule(rule));
    }
    if (const auto base = document.root().find("extends")) {
      for (ShardRule& rule : load_shard_rules(base->one_of({kEvo2Name}))) {
        rule.inherited = true;
        rules.push_back(std::move(rule));
      }
    }
    return rules;
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
}

}  // namespace rung::weights
