#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "scheduler/search/space.h"

namespace rung {
namespace {

// A plain `beta` would take over the many settings of that name.
constexpr std::array<std::string_view, 8> kDistributionKeys = {
    "choice", "uniform", "loguniform", "int", "normal", "lognormal", "betavariate", "value"};
constexpr std::string_view kMappingKey = "mapping_of";

// What other tools call them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kForeignKeys = {{
    {"values", "choice"},
    {"categorical", "choice"},
    {"grid_search", "choice"},
    {"randint", "int"},
    {"integer", "int"},
    {"qloguniform", "loguniform"},
}};

std::optional<Field> find_distribution(const std::vector<Field>& members) {
  for (const Field& member : members) {
    if (Space::is_reserved(member.name())) return member;
  }
  return std::nullopt;
}

// `init: xavier` and `norm: {choice: ...}` are ordinary settings that happen to resemble `int` and
// `normal`. So a key is suspected only if it holds a list, or is long and stands alone.
void refuse_near_misses(const std::vector<Field>& members) {
  for (const Field& member : members) {
    const bool alone = members.size() == 1 && member.name().size() > 4;
    if (!member.json().is_array() && (!alone || member.json().is_object())) continue;
    auto meant = nearest(member.name(), {kDistributionKeys.begin(), kDistributionKeys.end()});
    for (const auto& [foreign, ours] : kForeignKeys) {
      if (member.name() == foreign) meant = ours;
    }
    if (!meant) continue;
    member.fail(
        fmt::format("unknown distribution '{0}'; did you mean '{1}'? If it is a constant, write "
                    "{0}: {{value: ...}}.",
                    member.name(), *meant));
  }
}

}  // namespace

class Space::Parser {
 public:
  using Condition = std::optional<Parameter::Condition>;

  explicit Parser(std::vector<Parameter>& parameters) : parameters_(parameters) {}

  Node mapping(const std::vector<Field>& members, const std::string& prefix, Condition condition) {
    Node node;
    for (const Field& member : members) {
      node.children.push_back(value(member, prefix + member.name(), condition));
      node.children.back().key = member.name();
    }
    return node;
  }

 private:
  Node value(const Field& field, const std::string& name, Condition condition) {
    if (!field.json().is_object()) return constant(field);
    const std::vector<Field> members = field.members();
    const std::optional<Field> distribution = find_distribution(members);
    if (!distribution) {
      refuse_near_misses(members);
      return mapping(members, name + '.', condition);
    }

    const std::string& key = distribution->name();
    if (key == "choice") return choice(field, *distribution, name, condition);
    if (key == "value" || key == kMappingKey) {
      field.allow_keys({key});
      return key == "value" ? constant(*distribution)
                            : mapping(distribution->members(), name + '.', condition);
    }
    Parameter number = key == "uniform"      ? parse_uniform(field)
                       : key == "loguniform" ? parse_loguniform(field)
                       : key == "int"        ? parse_int(field)
                       : key == "normal"     ? parse_normal(field)
                       : key == "lognormal"  ? parse_lognormal(field)
                                             : parse_betavariate(field);
    number.written = field.json();
    return {.kind = Node::Kind::kNumber,
            .parameter = add(std::move(number), field, name, condition)};
  }

  static Node constant(const Field& field) {
    Node node{.kind = Node::Kind::kConstant};
    node.constant = field.json();
    return node;
  }

  Node choice(const Field& distribution, const Field& list, const std::string& name,
              Condition condition) {
    const std::vector<Field> options = list.elements();
    if (options.empty()) list.expected("a list of one value or more");
    const Parameter indices = parse_choice(distribution, options.size());
    Node node{.kind = Node::Kind::kChoice, .parameter = add(indices, list, name, condition)};
    for (const Field& option : options) {
      const Parameter::Condition taken{node.parameter, node.children.size()};
      const Node& child = node.children.emplace_back(value(option, name, taken));
      parameters_[node.parameter].choices.push_back(
          child.kind == Node::Kind::kConstant ? child.constant : option.json());
    }
    return node;
  }

  std::size_t add(Parameter parameter, const Field& field, const std::string& name,
                  Condition condition) {
    if (parameters_.size() == kMostParameters) {
      field.fail(fmt::format("the space has over {} parameters; vary fewer.", kMostParameters));
    }
    parameter.name = name;
    parameter.pointer = field.pointer();
    parameter.condition = condition;
    parameters_.push_back(std::move(parameter));
    return parameters_.size() - 1;
  }

  std::vector<Parameter>& parameters_;
};

bool Space::is_reserved(std::string_view key) {
  return key == kMappingKey || std::ranges::count(kDistributionKeys, key) > 0;
}

Space Space::with_parameters(const Field& more) const {
  Space larger = *this;
  Node added = Parser(larger.parameters_).mapping(more.members(), "", std::nullopt);
  std::ranges::move(added.children, std::back_inserter(larger.root_.children));
  if (allowed_) larger.allowed_ = std::make_shared<AllowedPoints>();
  return larger;
}

Space Space::parse(const Field& space) {
  Space parsed;
  parsed.root_ = Parser(parsed.parameters_).mapping(space.members(), "", std::nullopt);
  return parsed;
}

}  // namespace rung
