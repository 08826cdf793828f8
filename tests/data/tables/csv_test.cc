#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"
#include "data/tables/csv_number.h"
#include "data/tables/csv_reader.h"
#include "data/tables/csv_writer.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

// The columns "size" and "name" of a file, or the error.
std::string sizes_and_names(std::string_view bytes, CsvOptions options = {}) {
  const ScratchFolder folder;
  options.expected_column = "name";
  try {
    CsvReader table(folder.write("t.csv", bytes), options);
    const std::size_t size = table.column("size");
    const std::size_t name = table.column("name");
    std::string rows;
    while (table.next()) rows += fmt::format("{} {}|", table.finite_number(size), table.cell(name));
    return rows;
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string as_utf16(std::u16string_view text) {
  return "\xFF\xFE"s.append(reinterpret_cast<const char*>(text.data()), 2 * text.size());
}

const std::string gzipped_table =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x2B\xCE\xAC\x4A\xD5\xC9\x4B\xCC\x4D\xE5\x32\xD4"s
    "\x33\xD5\x39\xBC\x92\x4B\xD7\xC8\xC0\xC0\x40\x27\x89\x0B\x00\x29\x78\xA7\xA9\x19\x00\x00"s
    "\x00"s;

TEST(CsvReader, FilesAsPeopleSaveThemReadAsACleanOne) {
  for (const std::string& file : {
           "size,name\n1.5,é\n-2000,b\n"s,
           "size,name\n1.5,é\n-2000,b"s,
           "\xEF\xBB\xBF\"size\",name\r\n1.5,é\r\n-2000,b\r\n"s,
           "size,name\r1.5,é\r-2000,b\r"s,
           "\"size\",\"name\"\n\"1.5\",\"é\"\n\"-2,000\",\"b\"\n"s,
           "size;name\n1,5;é\n-2.000;b\n"s,
           "size,name\n\"1,5\",é\n\u22122 000,b\n"s,
           "sep=;\nsize;name\n1.5;é\n-2e3;b\n"s,
           "size\tname\n+1.5\té\n-2000\tb\n"s,
           "size|name\n1.5|é\n-2000|b\n"s,
           "\n\nsize,name\n\n1.5,é\n,\n-2000,b\n\n,,\n"s,
           "Sizes, by name\nMay,\n\nsize,name\n1.5,é\n-2000,b\n"s,
           " Size , NAME \n 1.5 , \"é\"\n-2000\u00A0,b \n"s,
           ",name,size,\n0,é,1.5,\n1,b,-2000,\n"s,
           "size,name\n1.5,é\n\xEF\xBB\xBFsize,name\n-2000,b\n"s,
           as_utf16(u"size\tname\r\n1,5\té\r\n-2000\tb\r\n"),
           gzipped_table,
       }) {
    EXPECT_EQ(sizes_and_names(file), "1.5 é|-2000 b|") << file;
  }
}

TEST(CsvReader, FaultsAreNamedByRowAndColumn) {
  for (const auto& [file, message] : std::vector<std::pair<std::string, std::string>>{
           {"size,name\n1,a\n\n,b\n", "t.csv: row 4, column 'size': the cell is empty"},
           {"name,size\n\"a\nb\",1\nc\n", "row 4, column 'size': the cell is empty"},
           {"size,name\n1 kg\x1B,a\n", "row 2, column 'size': '1 kg\\x1b' is not a number"},
           {"size,name\nNaN,a\n", "'NaN' is not a finite number"},
           {"size;name\n1.234;a\n", "'1.234' could be 1.234 or 1234"},
           {"size,name\n\"1,234\",a\n", "'1,234' could be 1234 or 1.234"},
           {"size,name\n1,a\n1,5,b\n", "row 3 has 3 cells, but the header names 2"},
           {"size,name\n1,a\n2,\"b\n3,c\n", "row 3 opens a quote that is never closed"},
           {"size,name,size\n1,a,2\n", "columns 1 and 3 are both named 'size'"},
           {"sise,name\n1,a\n", "has no column 'size'; did you mean 'sise'?"},
           {"1,2\n3,4\n", "add a row of names"},
           {"", "is empty"},
           {"\n,,\n", "is empty"},
           {"PK\x03\x04", "save the table as CSV"},
           {"a\0b"s, "line 1 has a zero byte"},
           {"size,name\r\n1,a\r\n2,\xE9\r\n", "line 3 is not text in UTF-8"},
           {"size,name\n1,\xC3", "`encoding: windows-1252` beside `csv`"},
           {gzipped_table.substr(0, 30), "truncated gzip"},
       }) {
    EXPECT_THAT(sizes_and_names(file), HasSubstr(message)) << file;
  }
}

TEST(CsvReader, AnEncodingHoldsForAllOfAFileThatIsNotUtf8) {
  const auto read = [](const std::string& rows, const char* encoding) {
    return sizes_and_names("size|name\n" + rows, {.encoding = encoding});
  };
  // By itself, the first name is UTF-8 too.
  EXPECT_EQ(read("1|\xC5\xB8\n2|\xCC\xEE\xF1\xEA\xE2\xE0\n", "windows-1251"), "1 Её|2 Москва|");
  EXPECT_EQ(read("1|Москва\n", "windows-1251"), "1 Москва|");
  // The second byte of this character is the delimiter.
  EXPECT_EQ(read("1|\x83|\n", "shift_jis"), "1 ポ|");
  EXPECT_EQ(sizes_and_names(as_utf16(u"size,name\n1,a\n").substr(2), {.encoding = "utf-16le"}),
            "1 a|");
  EXPECT_THAT(read("1|\x81\n", "windows-1252"), HasSubstr("line 2 is not text"));
  EXPECT_THAT(read("1|a\n", "klingon"), HasSubstr("'klingon' is no encoding"));
}

TEST(CsvReader, AnEncodingMayFirstShowFarDown) {
  std::string file = "size,name\n";
  for (int row = 0; row < 12'000; ++row) file += "1," + std::string(100, 'a') + '\n';
  file += "2,\xE9\n";
  EXPECT_THAT(sizes_and_names(file), HasSubstr("line 12002 is not text in UTF-8"));
  EXPECT_TRUE(sizes_and_names(file, {.encoding = "windows-1252"}).ends_with("a|2 é|"));
}

TEST(CsvReader, TheDecimalMarkCanBeGiven) {
  EXPECT_EQ(sizes_and_names("size;name\n1.234;a\n", {.decimal_mark = ','}), "1234 a|");
  EXPECT_EQ(sizes_and_names("size;name\n1.234;a\n", {.decimal_mark = '.'}), "1.234 a|");
}

TEST(CsvReader, ASingleColumnMayHaveDecimalCommas) {
  const ScratchFolder folder;
  CsvReader table(folder.write("t.csv", "x\n1,5\n2,5\n"), {.expected_column = "x"});
  ASSERT_TRUE(table.next());
  EXPECT_EQ(table.number(table.column("x")), 1.5);
}

TEST(CsvReader, EmptyLastCellsDoNotHideTheDelimiter) {
  const ScratchFolder folder;
  const CsvReader table(folder.write("t.csv", "a;b;c\n1,5;2,5;x\n1,5;2,5;\n1,5;2,5;\n"));
  EXPECT_THAT(table.header(), ElementsAre("a", "b", "c"));
}

TEST(CsvReader, ATitleIsSkippedWithoutAnExpectedColumn) {
  const ScratchFolder folder;
  const CsvReader table(folder.write("t.csv", "Curves, 2024,\n\na,b,c\n1,2,3\n4,5,6\n"));
  EXPECT_THAT(table.header(), ElementsAre("a", "b", "c"));
}

TEST(CsvReader, AnEndlessRowIsRefused) {
  EXPECT_THAT(sizes_and_names("size,name\n" + std::string(9, '\n') + std::string(18 << 20, 'x')),
              HasSubstr("row 11 is longer than the limit"));
}

TEST(CsvReader, Utf16CharactersSurviveBlockBoundaries) {
  std::u16string text = u"size,name\n";
  std::string expected;
  for (int row = 0; row < 120'000; ++row) {
    text += u"1,😀😀😀\n";
    expected += "1 😀😀😀|";
  }
  EXPECT_TRUE(sizes_and_names(as_utf16(text)) == expected);
}

TEST(CsvNumber, OnlyWholeGroupsOfThreeAreThousands) {
  EXPECT_EQ(parse_csv_number("1,234,567.5", '.'), 1234567.5);
  EXPECT_EQ(parse_csv_number("1'234,5", ','), 1234.5);
  EXPECT_EQ(parse_csv_number("TRUE", '.'), 1);
  for (const char* text :
       {"", "-", "1,23", "0,123", "1234,567", "1,234 567", "--1", "0x10", "5%"}) {
    EXPECT_EQ(parse_csv_number(text, '.'), std::nullopt) << text;
  }
}

TEST(CsvWriter, TextCannotBecomeAFormula) {
  CsvWriter csv;
  csv.text("=1+1").text(" @SUM(A1)").text("-1").text("-x").text("a;=1").text("\"").end_row();
  csv.number(-0.1).number(0.1F).number(-std::nan("")).empty().integer(7).end_row();
  EXPECT_EQ(csv.take(), "'=1+1,' @SUM(A1),-1,'-x,\"a;=1\",\"\"\"\"\n-0.1,0.1,nan,,7\n");
  EXPECT_EQ(csv.take(), "");
}

TEST(CsvWriter, RandomTablesOfSeveralBlocksReadBack) {
  Random random(1);
  std::vector<std::pair<std::string, double>> rows;
  CsvWriter csv;
  csv.text("text").text("number").end_row();
  while (rows.size() < 70'000) {
    std::string text = "<";
    for (auto left = random.below(20); left > 0; --left) text += "ab ,;\"\n\t|"[random.below(9)];
    rows.emplace_back(text + ">", random.normal());
    csv.text(rows.back().first).number(rows.back().second).end_row();
  }
  const ScratchFolder folder;
  CsvReader table(folder.write("t.csv", csv.take()));
  for (const auto& [text, number] : rows) {
    ASSERT_TRUE(table.next());
    ASSERT_EQ(table.cell(0), text);
    ASSERT_EQ(table.number(1), number);
  }
  EXPECT_FALSE(table.next());
}

}  // namespace
}  // namespace rung
