#pragma once

#include <optional>
#include <set>

#include "base/field.h"
#include "scheduler/expression/expression.h"

namespace rung {

// A sweep file's `derived` and `require`: values that follow from a configuration's others, and
// conditions that it must meet. Immutable.
//
// A formula that names a parameter of an option which the configuration did not take is left out.
class Rules {
 public:
  // What the rules make of one configuration.
  struct Verdict {
    std::optional<std::size_t> broken;  // The first requirement that it does not meet.
    std::optional<FieldError> fault;    // Or else a formula that could not be worked out.

    bool allows() const { return !broken && !fault; }
  };

  Rules() = default;
  // Reads both keys of `root`. `names` are all that a configuration can hold. Throws FieldError.
  Rules(const Field& root, std::set<std::string> names);

  bool empty() const { return derived_.empty() && required_.empty(); }
  const std::string& requirement(std::size_t index) const { return required_[index].text; }

  // Adds the derived values to `config`, and judges it.
  Verdict apply(Json& config) const;
  // Removes them again.
  Json without_derived(Json config) const;

 private:
  struct Formula {
    std::vector<std::string> path;  // Of the value that it derives: the keys that lead to it.
    std::string text;
    std::string pointer;
    Expression expression;

    FieldError fault(const Json& config, std::string_view why) const;
  };

  static Formula read(const Field& field, const std::set<std::string>& names);
  void read_derived(const Field& mapping, std::vector<std::string> path,
                    std::set<std::string>& names);

  std::vector<Formula> derived_;
  std::vector<Formula> required_;
};

}  // namespace rung
