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

TEST(DecodeText, TakesOtherBytesAsWindows1252) {
  std::string bytes;
  for (int byte = 0x80; byte <= 0xA0; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(decode_text(bytes), "€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ\u00A0");
  EXPECT_EQ(decode_text("x\0\xE9\xFF\x81"s), "x\0éÿ\uFFFD"s);
}

TEST(DecodeText, ReadsUtf16InEitherByteOrder) {
  for (const auto& [units, expected] : std::vector<std::pair<std::u16string, std::string>>{
           {u"", ""},
           {u"a\0é€😀\uFEFF\uFFFE"s, "a\0é€😀\uFEFF\uFFFE"s},
           {{0xD83D, u'x', 0xDE01, 0xDBFF}, "\xED\xA0\xBDx\xED\xB8\x81\xED\xAF\xBF"},
           {{0xD83D, 0xD83D, 0xDE00}, "\xED\xA0\xBD😀"},
       }) {
    std::string little = "\xFF\xFE";
    std::string big = "\xFE\xFF";
    for (const char16_t unit : units) {
      little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
      big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    }
    EXPECT_EQ(decode_text(little), expected);
    EXPECT_EQ(decode_text(big), expected);
    EXPECT_EQ(decode_text(little + 'x'), expected) << "half a unit is dropped";
  }
}

TEST(Text, StaysOneWordInAShell) {
  const std::string word = "it's $(echo a) `b` \"c\" *;\n";
  EXPECT_EQ(run_process({.command = {"sh", "-c", "printf %s " + shell_quoted(word)}}).output, word);
}

}  // namespace
}  // namespace rung
