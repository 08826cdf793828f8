#include "base/yaml/document.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/text.h"
#include "base/text_decoder.h"

namespace rung {
namespace {

constexpr std::size_t kMaxYamlBytes = 1 << 20;
constexpr std::size_t kMaxExpandedBytes = 4 << 20;
constexpr int kMaxYamlValues = 100'000;
constexpr int kMaxYamlDepth = 32;

Json plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  if (text.starts_with("0x") || text.starts_with("0o")) {
    const auto value = parse_number<std::int64_t>(text.substr(2), text[1] == 'x' ? 16 : 8);
    return value ? Json(*value) : Json(text);
  }
  // The check on characters keeps "inf" and "nan", which from_chars accepts, as text.
  if (text.find_first_not_of("0123456789+-.eE") != std::string::npos) return text;
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  if (const auto value = parse_number<std::int64_t>(digits)) return *value;
  if (const auto value = parse_number<double>(digits)) return *value;
  return text;
}

bool spells_non_finite(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  constexpr std::array kSpellings = {".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"};
  return std::ranges::count(kSpellings, text) > 0;
}

// Turns yaml-cpp's graph, in which aliases share nodes and may form cycles, into a bounded tree.
class YamlConverter {
 public:
  YamlConverter(const std::string& file_name, std::map<std::string, std::string>& places,
                std::map<std::string, std::string>& spellings)
      : file_name_(file_name), places_(places), spellings_(spellings) {}

  Json convert(const YAML::Node& node, const std::string& pointer, int depth) {
    if (depth > kMaxYamlDepth) {
      fail(node, fmt::format("values are nested more than {} deep; flatten them.", kMaxYamlDepth));
    }
    bytes_ += node.IsScalar() ? node.Scalar().size() : 0;
    pointer_bytes_ += pointer.size();
    if (++values_ > kMaxYamlValues || bytes_ > kMaxExpandedBytes ||
        pointer_bytes_ > 8 * kMaxExpandedBytes) {
      fail(node, fmt::format("with its aliases expanded, the file is past the limit of {} values "
                             "or {} of text; make it smaller.",
                             kMaxYamlValues, format_bytes(kMaxExpandedBytes)));
    }
    places_.try_emplace(pointer, place(node));
    if (node.IsMap()) return mapping(node, pointer, depth);
    if (node.IsSequence()) return sequence(node, pointer, depth);
    if (!node.IsScalar()) return {};
    Json value = scalar(node);
    if (!value.is_string() && to_text(value) != node.Scalar()) spellings_[pointer] = node.Scalar();
    return value;
  }

 private:
  Json scalar(const YAML::Node& node) const {
    const std::string& tag = node.Tag();
    if (tag == "!" || tag == "tag:yaml.org,2002:str") return node.Scalar();
    if (spells_non_finite(node.Scalar())) {
      fail(node, fmt::format("numbers must be finite; replace {} with one that is, such as 1e30, "
                             "or put it in quotes to make it text.",
                             node.Scalar()));
    }
    Json value = plain_scalar(node.Scalar());
    if (tag == "tag:yaml.org,2002:float" && value.is_number()) return value.get<double>();
    if (tag == "?" || tag == "tag:yaml.org,2002:int" || tag == "tag:yaml.org,2002:bool")
      return value;
    fail(node, fmt::format("the tag '{}' is not supported; remove it.", tag));
  }

  Json sequence(const YAML::Node& node, const std::string& pointer, int depth) {
    Json list = Json::array();
    for (const YAML::Node& element : node) {
      list.push_back(convert(element, fmt::format("{}/{}", pointer, list.size()), depth + 1));
    }
    return list;
  }

  Json mapping(const YAML::Node& node, const std::string& pointer, int depth) {
    Json::object_t object;
    std::map<std::string, int> lines;
    std::vector<YAML::Node> merged;
    for (const auto& entry : node) {
      const std::string key = key_text(entry.first);
      const auto [first, is_new] = lines.try_emplace(key, entry.first.Mark().line + 1);
      if (!is_new) {
        fail(entry.first, fmt::format("duplicate key '{}', first given on line {}; remove one.",
                                      key, first->second));
      }
      if (key == "<<") {
        merged.push_back(entry.second);
        continue;
      }
      const std::string child = pointer_to(pointer, key);
      places_.try_emplace(child, place(entry.first));
      object.emplace_back(key, convert(entry.second, child, depth + 1));
    }
    for (const YAML::Node& source : merged) {
      Json sources = convert(source, pointer, depth + 1);
      if (!sources.is_array()) sources = Json::array({sources});
      for (const Json& defaults : sources) {
        if (!defaults.is_object())
          fail(source, "'<<' merges mappings only; name a mapping's alias.");
        for (const auto& [key, value] : defaults.items()) {
          if (lines.try_emplace(key, 0).second) object.emplace_back(key, value);
        }
      }
    }
    return object;
  }

  std::string key_text(const YAML::Node& key) const {
    if (!key.IsScalar()) fail(key, "a key must be a word; look for a stray comma, colon or brace.");
    return key.Scalar();
  }

  std::string place(const YAML::Node& node) const {
    return fmt::format("{}:{}", file_name_, std::max(node.Mark().line, 0) + 1);
  }

  [[noreturn]] void fail(const YAML::Node& node, const std::string& message) const {
    throw InputError("{}: {}", place(node), message);
  }

  const std::string& file_name_;
  std::map<std::string, std::string>& places_;
  std::map<std::string, std::string>& spellings_;
  int values_ = 0;
  std::size_t bytes_ = 0;
  std::size_t pointer_bytes_ = 0;
};

// Undoes what editors and web pages do to text without showing it.
std::string without_invisible_changes(std::string_view text) {
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\u00A0")) {
      clean += ' ';
      ++i;
    } else if (text[i] != '\r') {
      clean += text[i];
    } else if (!text.substr(i).starts_with("\r\n")) {
      clean += '\n';
    }
  }
  return clean;
}

// Refuses characters that YAML would accept with a meaning the writer did not intend.
void refuse_misleading_lines(const std::string& text, const std::string& file_name) {
  int number = 0;
  for (const std::string& line : split_at(text, '\n')) {
    ++number;
    const std::size_t start = line.find_first_not_of(" \t");
    if (start == std::string::npos || line[start] == '#') continue;
    if (line.find('\0') != std::string::npos) {
      throw InputError("{}:{}: this is not a text file; name a YAML file.", file_name, number);
    }
    if (line.find('\t') < start) {
      throw InputError("{}:{}: the line is indented with a tab; use spaces.", file_name, number);
    }
  }
}

YAML::Node load_single_document(const std::string& text, const std::string& file_name) {
  try {
    // Counted first, and with a bound: on some stray characters the parser yields empty documents
    // for ever.
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    struct : YAML::EventHandler {
      void OnDocumentStart(const YAML::Mark&) override { ++documents; }
      void OnDocumentEnd() override {}
      void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
      void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
      void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                    const std::string&) override {
        if (documents > 1) throw YAML::ParserException(mark, "a second document begins here");
      }
      void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                           YAML::EmitterStyle::value) override {}
      void OnSequenceEnd() override {}
      void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                      YAML::EmitterStyle::value) override {}
      void OnMapEnd() override {}
      int documents = 0;
    } counter;
    while (counter.documents < 3 && parser.HandleNextDocument(counter)) continue;
    return YAML::Load(text);
  } catch (const YAML::DeepRecursion& error) {
    throw InputError("{}:{}: values are nested more than {} deep; flatten them.", file_name,
                     error.mark.line + 1, kMaxYamlDepth);
  } catch (const YAML::Exception& error) {
    throw InputError(
        "{}:{}: not valid YAML ({}); check the indentation, brackets and quotes here "
        "and just above.",
        file_name, error.mark.line + 1, error.msg);
  }
}

Json& child_to_set(Json& parent, const std::string& key, const std::string& origin) {
  if (parent.is_array()) {
    const auto index = parse_number<std::size_t>(key);
    if (index && *index < parent.size()) return parent[*index];
    throw InputError("{}: '{}' is not an index of a list of {}.", origin, key, parent.size());
  }
  if (key.empty()) throw InputError("{}: write it as KEY=VALUE, such as trials=8.", origin);
  if (!parent.is_object()) parent = Json::object();
  return parent[key];
}

// The key in `parent` with which `path`, names that each end in a dot, begins. Keys may have dots
// of their own: the longest that exists is taken, and a new one is spelt as its siblings are.
std::string next_key(const Json& parent, std::string_view path) {
  std::string first(path.substr(0, path.find('.')));
  if (!parent.is_object()) return first;
  std::optional<std::string> existing, like_a_sibling;
  for (const auto& [key, value] : parent.items()) {
    if (path.starts_with(key + '.') && key.size() >= existing.value_or("").size()) existing = key;
    const std::size_t stem = key.rfind('.') + 1;
    if (stem > 0 && stem < path.size() && path.starts_with(key.substr(0, stem))) {
      like_a_sibling = path.substr(0, path.find('.', stem));
    }
  }
  return existing.value_or(like_a_sibling.value_or(first));
}

void append_yaml(std::string& text, const Json& value, int indent) {
  for (const auto& [key, member] : value.items()) {
    const bool plain = !key.empty() &&
                       std::ranges::all_of(
                           key, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }) &&
                       key != "null" && key != "Null" && key != "NULL";
    text += fmt::format("{:{}}{}:", "", indent, plain ? key : to_text(key));
    if (member.is_object() && !member.empty()) {
      text += '\n';
      append_yaml(text, member, indent + 2);
    } else {
      text += fmt::format(" {}\n", to_text(member));  // JSON is YAML.
    }
  }
}

}  // namespace

YamlDocument YamlDocument::load(const Path& path) {
  return parse(read_file(path, kMaxYamlBytes), path.string());
}

YamlDocument YamlDocument::parse(std::string text, std::string file_name) {
  YamlDocument document;
  document.file_name_ = std::move(file_name);
  document.text_ = without_invisible_changes(decode_file(std::move(text), document.file_name_));
  refuse_misleading_lines(document.text_, document.file_name_);
  document.json_ = YamlConverter(document.file_name_, document.places_, document.spellings_)
                       .convert(load_single_document(document.text_, document.file_name_), "", 0);
  return document;
}

YamlDocument YamlDocument::adopt(Json json, std::string file_name) {
  YamlDocument document;
  document.json_ = std::move(json);
  document.file_name_ = std::move(file_name);
  return document;
}

void YamlDocument::set(std::string_view assignment) {
  const std::string origin = fmt::format("--set {}", shortened(assignment, 80));
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos ||
      std::ranges::count(assignment.substr(0, equals), '.') >= kMaxYamlDepth) {
    throw InputError("{}: write it as KEY=VALUE, such as trials=8.", origin);
  }
  Json* target = &json_;
  std::string pointer;
  const std::string names = std::string(assignment.substr(0, equals)) + '.';
  for (std::string_view rest = names; !rest.empty();) {
    const std::string key = next_key(*target, rest);
    rest.remove_prefix(key.size() + 1);
    target = &child_to_set(*target, key, origin);
    pointer = pointer_to(pointer, key);
    places_.try_emplace(pointer, origin);
  }
  const YamlDocument value = parse(std::string(assignment.substr(equals + 1)), origin);
  *target = value.json();
  std::erase_if(spellings_,
                [&](const auto& old) { return (old.first + '/').starts_with(pointer + '/'); });
  for (const auto& [below, spelling] : value.spellings_) spellings_[pointer + below] = spelling;
  std::erase_if(places_, [&](const auto& place) { return place.first.starts_with(pointer + '/'); });
  places_[pointer] = origin;
}

void YamlDocument::put(const std::string& pointer, const Json& value) {
  json_[Json::json_pointer(pointer)] = value;
}

// The dotted name at a JSON pointer, without the places in lists.
static std::string keys_along(const Json& root, const std::string& pointer) {
  std::string name;
  for (Json::json_pointer place(pointer); !place.empty(); place.pop_back()) {
    const Json::json_pointer parent = place.parent_pointer();
    if (root.contains(parent) && root.at(parent).is_object() && place.back() != "mapping_of")
      name.insert(0, place.back() + (name.empty() ? "" : "."));
  }
  return name.empty() ? kUnnamedDocument : name;
}

InputError YamlDocument::locate(const FieldError& error) const {
  std::string pointer = error.pointer();
  while (!pointer.empty() && !places_.contains(pointer)) pointer.erase(pointer.rfind('/'));
  const auto place = places_.find(pointer);
  if (place == places_.end()) return {"{}: {}", file_name_, error.what()};
  const bool is_unseen = place->second.starts_with(kUnnamedDocument);
  return {"{}: {}", is_unseen ? keys_along(json_, pointer) : place->second, error.what()};
}

std::string to_yaml(const Json& value) {
  if (!value.is_object() || value.empty()) return to_text(value) + '\n';
  std::string text;
  append_yaml(text, value, 0);
  return text;
}

}  // namespace rung
