#include "base/text.h"

#include <gmock/gmock.h>

#include "base/process.h"

namespace rung {
namespace {

using namespace std::string_literals;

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

TEST(DecodeText, ReadsUtf8WithOrWithoutItsMark) {
  EXPECT_EQ(decode_text(""), "");
  EXPECT_EQ(decode_text("é€😀"), "é€😀");
  EXPECT_EQ(decode_text("\xEF\xBB\xBFé"), "é");
}

TEST(DecodeText, GuessesAtNoOtherBytes) {
  EXPECT_EQ(decode_text("x\0\xE9 é\xC3"s), "x\0\uFFFD é\uFFFD"s);
}

TEST(DecodeText, ReadsUtf16InEitherByteOrder) {
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char16_t unit : u"a\0é€😀"s) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  EXPECT_EQ(decode_text(little), "a\0é€😀"s);
  EXPECT_EQ(decode_text(big), "a\0é€😀"s);
}

TEST(Text, StaysOneWordInAShell) {
  const std::string word = "it's $(echo a) `b` \"c\" *;\n";
  EXPECT_EQ(run_process({.command = {"sh", "-c", "printf %s " + shell_quoted(word)}}).output, word);
}

}  // namespace
}  // namespace rung
