#include "scheduler/expression/expression.h"

#include "scheduler/expression/operations.h"

namespace rung {
namespace {

Json value_of(const Expression::Node& node, const Expression::Names& names) {
  const auto operand = [&](std::size_t index) { return value_of(node.operands[index], names); };
  using enum Expression::Node::Kind;
  switch (node.kind) {
    case kConstant:
      return node.constant;
    case kName:
      if (const Json* value = names(node.name)) return *value;
      throw Expression::Absent();
    case kAnd:
      return truth_of(operand(0)) && truth_of(operand(1));
    case kOr:
      return truth_of(operand(0)) || truth_of(operand(1));
    case kIf:
      return operand(truth_of(operand(1)) ? 0 : 2);
    case kComparisons: {
      Json left = operand(0);
      for (std::size_t i = 0; i < node.relations.size(); ++i) {
        Json right = operand(i + 1);
        if (!is_related(left, node.relations[i], right)) return false;
        left = std::move(right);
      }
      return true;
    }
    case kList:
    case kCall:
      break;
  }
  Json values = Json::array();
  for (std::size_t i = 0; i < node.operands.size(); ++i) values.push_back(operand(i));
  return node.kind == kList ? values : apply_operation(node.name, values);
}

}  // namespace

Json Expression::evaluate(const Names& names) const { return value_of(root_, names); }

}  // namespace rung
