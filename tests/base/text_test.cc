#include "base/text.h"

#include <gmock/gmock.h>

#include "base/process.h"

namespace rung {
namespace {

TEST(Text, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(suggestion("trails", {"seed", "trials"}), "did you mean 'trials'?");
  EXPECT_EQ(suggestion("epochs", {"seed", "trials"}), "use one of seed, trials.");
}

TEST(Text, CannotSteerATerminal) {
  EXPECT_EQ(printable("é\t\x1b[2J\r\xC2\x9B\xFF\n"), "é\t\\x1b[2J\\x0d\\xc2\\x9b\\xff\n");
}

TEST(Text, ShortensByCharacters) {
  EXPECT_EQ(shortened("ééééé", 5), "ééééé");
  EXPECT_EQ(shortened("éééééé", 5), "éé...");
}

TEST(Text, StaysOneWordInAShell) {
  const std::string word = "it's $(echo a) `b` \"c\" *;\n";
  EXPECT_EQ(run_process({.command = {"sh", "-c", "printf %s " + shell_quoted(word)}}).output, word);
}

}  // namespace
}  // namespace rung
