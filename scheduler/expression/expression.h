#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/json.h"

namespace rung {

// A formula over a configuration's values, spelt and meant as in Python: `4 * hidden`, or
// `hidden % heads == 0 and lr < 0.1`. It can do nothing but give a value. Immutable.
class Expression {
 public:
  // The value of a name, or null.
  using Names = std::function<const Json*(const std::string&)>;

  // Thrown by `evaluate` for a name that has no value.
  struct Absent : std::exception {};

  struct Node {
    enum class Kind { kConstant, kName, kList, kCall, kAnd, kOr, kIf, kComparisons };

    Kind kind = Kind::kConstant;
    Json constant;
    std::string name;  // Of a value, or of the function or operator to call.
    std::vector<Node> operands;
    std::vector<std::string> relations;  // In a chain of comparisons, those between the operands.
  };

  // Throws InputError, saying where in `text` and what to write instead.
  static Expression parse(std::string_view text);

  // Those that it reads.
  const std::vector<std::string>& names() const { return names_; }

  // Throws Absent, or InputError for what cannot be worked out, such as a division by zero.
  Json evaluate(const Names& names) const;

 private:
  Node root_;
  std::vector<std::string> names_;
};

}  // namespace rung
