#include "scheduler/control/common_fault.h"

#include <cmath>

#include "base/text.h"

namespace rung {
namespace {

constexpr std::size_t kFewestFailures = 4;
constexpr std::size_t kFewestWithHiddenValues = 16;
// A random search of a space with very many options is given up on before it has drawn them all.
constexpr std::size_t kEnoughRandomFailures = 32;
// With so many trials under way and well, the rest need not be remembered.
constexpr std::size_t kEnoughProgress = 1000;

// Messages about shapes and ranks differ in their numbers only.
std::string without_numbers(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return text;
}

}  // namespace

CommonFault::CommonFault(const Space& space, bool in_order)
    : space_(space), in_order_(in_order), tried_(space.parameters().size()) {}

void CommonFault::on_progress(TrialId trial) {
  if (ruled_out_) return;
  progressing_.insert(trial);
  ruled_out_ = progressing_.size() > kEnoughProgress;
}

void CommonFault::on_failure(TrialId trial, const Json& config, const std::string& error) {
  progressing_.erase(trial);
  if (failures_++ == 0) error_ = error;
  ruled_out_ = ruled_out_ || without_numbers(error) != without_numbers(error_);
  if (ruled_out_ || config.is_null()) return;
  values_mattered_ = true;
  const Point point = space_.place(config).point;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Parameter& parameter = space_.parameters()[i];
    if (!point[i]) continue;
    const bool is_choice = parameter.kind == Parameter::Kind::kChoice;
    tried_[i].insert(is_choice ? *point[i] : std::floor(0.5 + parameter.position(*point[i])));
  }
}

bool CommonFault::has_tried_enough() const {
  if (failures_ < (has_hidden_values_ ? kFewestWithHiddenValues : kFewestFailures)) return false;
  if (!values_mattered_ || (!in_order_ && failures_ >= kEnoughRandomFailures)) return true;
  for (std::size_t i = 0; i < tried_.size(); ++i) {
    const Parameter& parameter = space_.parameters()[i];
    const std::size_t wanted = parameter.kind == Parameter::Kind::kChoice ? parameter.choices.size()
                               : parameter.low == parameter.high          ? 1
                                                                          : 2;
    if (tried_[i].size() < wanted) return false;
  }
  return true;
}

std::optional<std::string> CommonFault::diagnose(const std::set<TrialId>& training) {
  if (ruled_out_ || !has_tried_enough()) return std::nullopt;
  if (!awaited_) awaited_ = training;
  std::erase_if(*awaited_, [&](TrialId trial) { return !training.contains(trial); });
  if (!awaited_->empty() || !progressing_.empty()) return std::nullopt;
  return fmt::format("the first {} all failed the same way: {}", counted(failures_, "trial"),
                     error_);
}

}  // namespace rung
