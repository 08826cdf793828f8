#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "base/text.h"
#include "scheduler/expression/expression.h"
#include "scheduler/expression/operations.h"

namespace rung {
namespace {

constexpr std::size_t kLongestExpression = 1000;
constexpr int kDeepestExpression = 32;

using Node = Expression::Node;

bool is_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c > 127; }

// Recursive descent, with one function for each level of Python's precedence.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, std::vector<std::string>& names)
      : text_(text), rest_(text), names_(names) {}

  Node whole() {
    Node node = conditional();
    if (rest_.empty()) return node;
    static const std::map<char, const char*> meant = {{'=', "write == to compare"},
                                                      {'^', "write ** for a power"},
                                                      {'&', "write `and`"},
                                                      {'|', "write `or`"},
                                                      {'?', "write A if CONDITION else B"}};
    const auto hint = meant.find(rest_[0]);
    fail(hint == meant.end() ? "an operator is missing" : hint->second);
  }

 private:
  using Level = Node (ExpressionParser::*)();

  [[noreturn]] void fail(std::string_view advice) const {
    throw InputError("cannot read '{}' at {}: {}.", shortened(text_, 80),
                     rest_.empty() ? "its end" : fmt::format("'{}'", shortened(rest_, 20)), advice);
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    const bool goes_on = rest_.size() > token.size() && is_in_name(rest_[token.size()]);
    if (is_in_name(token.back()) && goes_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string accept_any(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) {
      if (accept(token)) return std::string(token);
    }
    return "";
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}' is missing", token));
  }

  template <typename... Nodes>
  static Node joined(Node::Kind kind, const std::string& name, Nodes... operands) {
    Node node{.kind = kind, .name = name};
    (node.operands.push_back(std::move(operands)), ...);
    return node;
  }

  static Node constant(Json value) {
    Node node;
    node.constant = std::move(value);
    return node;
  }

  Node nested(Level level) {
    if (++depth_ > kDeepestExpression) {
      fail(fmt::format("it is nested over {} deep; simplify it", kDeepestExpression));
    }
    Node node = (this->*level)();
    --depth_;
    return node;
  }

  Node left_to_right(Level operand, Node::Kind kind,
                     std::initializer_list<std::string_view> signs) {
    Node node = (this->*operand)();
    for (std::string sign; !(sign = accept_any(signs)).empty();) {
      node = joined(kind, sign, std::move(node), (this->*operand)());
    }
    return node;
  }

  Node conditional() {
    Node node = left_to_right(&ExpressionParser::conjunction, Node::Kind::kOr, {"or"});
    if (!accept("if")) return node;
    Node condition = left_to_right(&ExpressionParser::conjunction, Node::Kind::kOr, {"or"});
    expect("else");
    return joined(Node::Kind::kIf, "", std::move(node), std::move(condition),
                  nested(&ExpressionParser::conditional));
  }

  Node conjunction() {
    return left_to_right(&ExpressionParser::negation, Node::Kind::kAnd, {"and"});
  }

  Node negation() {
    if (!accept("not")) return comparisons();
    return joined(Node::Kind::kCall, "not", nested(&ExpressionParser::negation));
  }

  Node comparisons() {
    Node chain = joined(Node::Kind::kComparisons, "", sum());
    for (std::string relation;
         !(relation = accept_any({"==", "!=", "<=", ">=", "<", ">", "in", "not in"})).empty();) {
      chain.relations.push_back(relation);
      chain.operands.push_back(sum());
    }
    return chain.relations.empty() ? std::move(chain.operands[0]) : std::move(chain);
  }

  Node sum() { return left_to_right(&ExpressionParser::product, Node::Kind::kCall, {"+", "-"}); }

  Node product() {
    return left_to_right(&ExpressionParser::power, Node::Kind::kCall, {"*", "//", "/", "%"});
  }

  Node power() {
    if (const std::string sign = accept_any({"-", "+"}); !sign.empty()) {
      return joined(Node::Kind::kCall, sign, constant(0), nested(&ExpressionParser::power));
    }
    Node node = atom();
    while (accept("[")) {
      node =
          joined(Node::Kind::kCall, "[]", std::move(node), nested(&ExpressionParser::conditional));
      expect("]");
    }
    if (!accept("**")) return node;
    return joined(Node::Kind::kCall, "**", std::move(node), nested(&ExpressionParser::power));
  }

  Node list_until(std::string_view close) {
    Node list{.kind = Node::Kind::kList};
    while (!accept(close)) {
      if (!list.operands.empty() && !accept(",")) fail(fmt::format("'{}' is missing", close));
      list.operands.push_back(nested(&ExpressionParser::conditional));
    }
    return list;
  }

  std::string quoted_until(const std::string& quote) {
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail(fmt::format("the closing {} is missing", quote));
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  Node number() {
    double real = 0;
    std::int64_t integer = 0;
    const auto as_real = std::from_chars(rest_.begin(), rest_.end(), real);
    const auto as_whole = std::from_chars(rest_.begin(), rest_.end(), integer);
    const bool whole = as_whole.ptr == as_real.ptr;
    if ((whole ? as_whole : as_real).ec != std::errc())
      fail("that is no number that rung can hold");
    rest_.remove_prefix(as_real.ptr - rest_.begin());
    return constant(whole ? Json(integer) : Json(real));
  }

  Node reference(const std::string& name) {
    names_.push_back(name);
    return {.kind = Node::Kind::kName, .name = name};
  }

  Node atom() {
    if (accept("[")) return list_until("]");
    if (accept("(")) {
      Node list = list_until(")");
      return list.operands.size() == 1 ? std::move(list.operands[0]) : std::move(list);
    }
    if (accept("`")) return reference(quoted_until("`"));
    if (const auto quote = accept_any({"'", "\""}); !quote.empty()) {
      return constant(quoted_until(quote));
    }
    if (!accept_any({"true", "True"}).empty()) return constant(true);
    if (!accept_any({"false", "False"}).empty()) return constant(false);
    if (!accept_any({"null", "None"}).empty()) return constant(nullptr);
    if (rest_.find_first_of(".0123456789") == 0) return number();

    accept("$");  // As the trainer section spells a name.
    const std::string name(rest_.begin(), std::ranges::find_if_not(rest_, is_in_name));
    if (name.empty()) fail("a number or a name is missing");
    const std::string_view start = rest_;
    rest_.remove_prefix(name.size());
    if (!accept("(")) return reference(name);
    if (const auto known = function_names(); std::ranges::count(known, name) == 0) {
      rest_ = start;
      std::string advice = "there is no such function; " + suggestion(name, known);
      if (advice.ends_with('.')) advice.pop_back();
      fail(advice);
    }
    return {.kind = Node::Kind::kCall, .name = name, .operands = list_until(")").operands};
  }

  std::string_view text_;
  std::string_view rest_;
  std::vector<std::string>& names_;
  int depth_ = 0;
};

}  // namespace

Expression Expression::parse(std::string_view text) {
  if (text.size() > kLongestExpression) {
    throw InputError("the expression is over {} characters long; split it, using `derived`.",
                     kLongestExpression);
  }
  Expression expression;
  expression.root_ = ExpressionParser(text, expression.names_).whole();
  return expression;
}

}  // namespace rung
