#include "storage/catalog/comparison.h"

#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "storage/checkpoints/criteria.h"

namespace rung {
namespace {

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

}  // namespace

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return without_spaces(taken);
}

std::vector<Comparison> parse_comparisons(std::string_view expression, std::string_view asker,
                                          std::string_view example) {
  const auto malformed = [=](std::string_view why) {
    return InputError("{} '{}' {}. Write it as in {}, with one of = != < <= > >=.", asker,
                      shortened(expression, 200), why, example);
  };
  std::vector<Comparison> comparisons;
  std::string_view rest = expression;
  do {
    const std::size_t start = rest.find_first_of("=!<>");
    if (start == std::string_view::npos) throw malformed("lacks a comparison");
    const std::size_t length = rest.substr(start + 1).starts_with('=') ? 2 : 1;
    Comparison& comparison = comparisons.emplace_back();
    comparison.name = without_spaces(rest.substr(0, start));
    comparison.relation = rest.substr(start, length);
    if (comparison.name.empty() || comparison.relation == "!") throw malformed("is malformed");
    rest = without_spaces(rest.substr(start + length));
    if (rest.starts_with('"') || rest.starts_with('\'')) {
      const std::size_t close = rest.find(rest[0], 1);
      if (close == std::string_view::npos) throw malformed("lacks a closing quote");
      comparison.text = rest.substr(1, close - 1);
      comparison.is_quoted = true;
      rest.remove_prefix(close + 1);
      if (!take_until(rest, " and ").empty()) throw malformed("goes on after a closing quote");
    } else {
      comparison.text = take_until(rest, " and ");
      if (comparison.text.empty()) throw malformed("lacks a value");
      if (comparison.text.find_first_of("=<>") != std::string::npos) {
        throw malformed("has comparisons that are not joined by 'and'");
      }
      if (comparison.text.ends_with(" and")) throw malformed("lacks a comparison after 'and'");
      comparison.number = parse_number<double>(comparison.text);
    }
    if (comparison.relation.find_first_of("<>") == 0 && !comparison.number) {
      throw malformed("orders by something that is not a number");
    }
  } while (!rest.empty());
  return comparisons;
}

bool Comparison::holds_for(const Json& value) const {
  if (!number || !value.is_number()) {
    const bool same = plain_text(value) == text;
    return relation == "!=" ? !same : relation[0] == '=' && same;
  }
  return numbers_relate(value.get<double>(), relation, *number);
}

}  // namespace rung
