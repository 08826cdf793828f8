#include "script/command_words.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using Words = std::vector<std::string>;

TEST(CommandWords, TakeValuesAsTheTableSays) {
  WordValues values{.trial = {{"id", "7"}, {"dir", "/a b"}}};
  values.config = Json::parse(
      R"({"lr": 0.001, "net": {"sizes": [1, 2], "name": "a, b's"}, "fast": true, "slow": false})");
  const std::vector<std::pair<Words, Words>> table = {
      {{"--lr", "$lr", "--lr=$lr", "${lr}x", "$lr.log", "$$lr", "5$"},
       {"--lr", "0.001", "--lr=0.001", "0.001x", "0.001.log", "$lr", "5$"}},
      {{"$net.name", "$net.sizes", "$trial.dir/$trial.id.pt"}, {"a, b's", "[1,2]", "/a b/7.pt"}},
      {{"a", "--momentum", "$momentum", "--v", "--beta=$beta", "b"}, {"a", "--v", "b"}},
      {{"$trial.flags"},
       {"--lr=0.001", "--net.sizes=[1,2]", "--net.name=a, b's", "--fast=true", "--slow=false"}},
      {{"$trial.switches"}, {"--lr=0.001", "--net.sizes=[1,2]", "--net.name=a, b's", "--fast"}},
      {{"$trial.overrides"},
       {"lr=0.001", "net.sizes=[1,2]", R"(net.name='a, b\'s')", "fast=true", "slow=false"}}};
  for (const auto& [words, expected] : table) EXPECT_EQ(expand_words(words, values), expected);
  for (const char* word : {"${lr", "$trial.nothing", "x$trial.flags"}) {
    EXPECT_THROW(expand_words({word}, values), InputError) << word;
  }
}

TEST(CommandWords, SpellAValueAsSeveralWordsOrNone) {
  WordValues values{
      .spellings = {{"a", {{"true", {"True"}}}}, {"b", {{"x", {"1", "2"}}}}, {"c", {{"", {}}}}}};
  values.config = Json::parse(R"({"a": true, "b": "x", "c": ""})");
  EXPECT_EQ(expand_words({"--a=$a", "$b", "-b=$b", "-v", "$c"}, values),
            (Words{"--a=True", "1", "2", "-b=1 2", "-v"}));
}

}  // namespace
}  // namespace rung
