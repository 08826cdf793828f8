#include "scheduler/expression/expression.h"

#include <gmock/gmock.h>

#include "base/dotted_names.h"

namespace rung {
namespace {

std::string result_of(const std::string& text) {
  const Json config = Json::parse(R"({"hidden": 96, "heads": 5, "lr": 0.5, "widths": [8, 16],
      "opt": {"type": "sgd"}, "batch-size": 32, "bias": true, "order": 2})");
  try {
    return to_text(Expression::parse(text).evaluate(
        [&](const std::string& name) { return find_dotted(config, name); }));
  } catch (const InputError& error) {
    return error.what();
  }
}

// Each value is what Python gives.
TEST(Expression, MeansWhatItDoesInPython) {
  for (const auto& [text, value] : std::vector<std::pair<std::string, std::string>>{
           {"4 * hidden", "384"},
           {"hidden / 2", "48.0"},
           {"hidden // heads", "19"},
           {"-7 // 2", "-4"},
           {"-7 % 3", "2"},
           {"7.5 % -2", "-0.5"},
           {"2 + 3 * 4 - 1", "13"},
           {"10 - 3 - 2", "5"},
           {"-2 ** 2", "-4"},
           {"2 ** 3 ** 2", "512"},
           {"2 ** -1", "0.5"},
           {"1e-3 * 1000 + .5", "1.5"},
           {"round(2.5) + round(3.5) + int(-1.7)", "5"},
           {"max(hidden, 128) + min(widths) + len(widths) + sum(widths) + widths[-1]", "178"},
           {"log2(8) + sqrt(4) + abs(-lr)", "5.5"},
           {"1 < heads <= 5 < hidden", "true"},
           {"1 < heads < 3", "false"},
           {"not bias or lr > 0.1 and order == 2.0", "true"},
           {"opt.type in ['sgd', \"adam\"] and heads not in (1, 2)", "true"},
           {"lr if opt.type == 'adam' else lr * 2", "1.0"},
           {"heads == 0 and 1 / 0 > 0", "false"},
           {"[hidden, $hidden // 2]", "[96,48]"},
           {"`batch-size` * 2", "64"}}) {
    EXPECT_EQ(result_of(text), value) << text;
  }
}

TEST(Expression, SaysWhatIsWrong) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"hidden = 4", "write == to compare"},
           {"2 ^ heads", "write ** for a power"},
           {"bias && bias", "write `and`"},
           {"4 hidden", "an operator is missing"},
           {"(1 + 2", "')' is missing"},
           {"1 +", "a number or a name is missing"},
           {"", "a number or a name is missing"},
           {"'open", "the closing ' is missing"},
           {"sqr(4)", "did you mean 'sqrt'?"},
           {"__import__('os')", "there is no such function"},
           {"1 / (heads - 5)", "divides by zero"},
           {"9 ** 9 ** 9", "too large"},
           {"99999999999999999999", "no number that rung can hold"},
           {"log(0)", "not a finite number"},
           {"opt.type * 2", "is not a number"},
           {"not hidden % heads", "neither true nor false"},
           {"widths[2]", "has no element 2"},
           {std::string(500, '(') + "1", "nested over 32 deep"},
           {std::string(900, '-') + "1", "nested over 32 deep"},
           {std::string(1001, '1'), "over 1000 characters"}}) {
    EXPECT_THAT(result_of(text), testing::HasSubstr(words)) << text;
  }
}

}  // namespace
}  // namespace rung
