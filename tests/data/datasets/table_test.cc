#include <gmock/gmock.h>

#include <set>

#include "base/random.h"
#include "tests/data/datasets/dataset_fixture.h"

namespace rung {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class TableTest : public DatasetFixture {
 protected:
  // With a column y of two classes that have nothing to do with `cells`.
  static std::string table_of(std::string_view header, int rows,
                              const std::function<std::string(int)>& cells) {
    std::string csv = fmt::format("{},y\n", header);
    Random random(1);
    for (int row = 0; row < rows; ++row) csv += fmt::format("{},{}\n", cells(row), random.below(2));
    return csv;
  }

  // Each row's target is its number.
  Dataset load_numbered(std::string_view keys) const {
    std::string csv = "x,y\n";
    for (int row = 0; row < 100; ++row) csv += fmt::format("{}.5,{}\n", row % 7, row);
    folder.write("t.csv", csv);
    return load(fmt::format("{{train: {{csv: t.csv, target: y}}, scale_target: false, {}}}", keys),
                {.task = Task::kRegression});
  }
};

TEST_F(TableTest, TextIsACategoryAndAMissingCellIsFilledAndFlagged) {
  const Dataset data = load_table("size,kind,y\n1,b,0\nNA,a,1\n3,,0\n$8,b,1\n5,a,\n", {},
                                  "target: y, standardize: false");
  // size, its flag; a, b, their flag.
  EXPECT_THAT(inputs_of(data.fold(0).train, 5),
              ElementsAre(1, 0, 0, 1, 0, 3, 1, 1, 0, 0, 3, 0, 0, 0, 1, 8, 0, 0, 1, 0));
  EXPECT_THAT(data.report.notes, Contains(HasSubstr("left out 1 row without a target")));
  EXPECT_EQ(Preprocessing::from_json(data.preprocessing.to_json()), data.preprocessing);
}

TEST_F(TableTest, NothingIsLearntFromHeldOutRows) {
  folder.write("t.csv", "size,kind,y\n1,a,10\n3,b,30\n");
  folder.write("held.csv", "size,kind,y\n1000,c,1000\n,a,0\n");
  const Dataset data =
      load("{train: {csv: t.csv, target: y}, validation: {csv: held.csv}, test: {csv: held.csv}}",
           {.task = Task::kRegression});
  EXPECT_THAT(data.preprocessing.mean, ElementsAre(2, 0));
  EXPECT_THAT(data.preprocessing.encodings[1].categories, ElementsAre("a", "b"));
  EXPECT_THAT(inputs_of(data.fold(0).validation, 3), ElementsAre(998, 0, 0, 1, 1, 0));
  EXPECT_THAT(targets_of(data.fold(0).validation), ElementsAre(98, -2));
}

TEST_F(TableTest, IdentifiersAndFreeTextAreLeftOutUnlessNamed) {
  const std::string csv = table_of("UserId,line,code,remark,paid,void", 40, [](int row) {
    return fmt::format("{0},{1},K{0},note number {0},{0},", row * row + 90, row);
  });
  const Dataset data = load_table(csv);
  EXPECT_THAT(data.preprocessing.columns, ElementsAre("paid"));
  EXPECT_THAT(data.report.notes,
              ElementsAre(HasSubstr("'UserId' is an identifier"), HasSubstr("'line' is an iden"),
                          HasSubstr("'code' is an identifier"), HasSubstr("'remark' is free text"),
                          HasSubstr("'void' has no values")));
  EXPECT_THAT(load_table(csv, {}, "target: y, columns: {code: category, paid: ignore}")
                  .preprocessing.columns,
              ElementsAre("code"));
}

TEST_F(TableTest, ATableOfOnlyNumbersIsLikeAnyOther) {
  folder.write("t.csv", table_of("id,x", 40, [](int row) { return fmt::format("{},1", row); }));
  const Dataset data = load("train: {csv: t.csv, target: y}", {.task = Task::kRegression});
  EXPECT_THAT(data.preprocessing.columns, ElementsAre("x"));
  EXPECT_TRUE(data.is_stratified);
  EXPECT_EQ(data.preprocessing.target_mean.size(), 1U);
}

TEST_F(TableTest, UnscaledNumbersOfTheFirstVersionAreUsedAsTheyAre) {
  Json old = load_table("x,y\n1,0\n3,1\n").preprocessing.to_json();
  for (const char* key : {"dates", "edges", "flagged", "clip", "missing"}) old.erase(key);
  old.update({{"version", 1}, {"mean", Json::array()}, {"std", Json::array()}});
  const Dataset data = load_table("x,y\n7,0\n,1\n", {.reuse = Preprocessing::from_json(old)});
  EXPECT_THAT(inputs_of(data.fold(0).train, 1), ElementsAre(7, 3));
}

TEST_F(TableTest, WithoutALossTheTargetDecidesTheTask) {
  const auto task = [&](const std::function<double(int)>& target) {
    std::string csv = "x,y\n";
    for (int row = 0; row < 120; ++row) csv += fmt::format("{}.5,{}\n", row % 7, target(row));
    return load_table(csv, {.task_is_open = true}).preprocessing.task;
  };
  EXPECT_EQ(task([](int row) { return row / 8.0; }), Task::kRegression);
  EXPECT_EQ(task([](int row) { return row % 2 + 0.5; }), Task::kClasses);
  EXPECT_EQ(task([](int row) { return row % 20; }), Task::kClasses);
  EXPECT_THAT(fault_of([&] { task([](int row) { return row * row; }); }),
              HasSubstr("`loss: mse` or `loss: cross_entropy`"));
}

TEST_F(TableTest, StrayWordsAmongNumbersAreAnErrorUntilTheyAreExplained) {
  for (const int every : {50, 3}) {
    const std::string csv = table_of(
        "x", 100, [&](int row) { return row % every == 0 ? "unknown" : fmt::format("{}.5", row); });
    EXPECT_THAT(fault_of([&] { load_table(csv); }),
                HasSubstr("row 2, column 'x': 'unknown' is not a number"));
    EXPECT_TRUE(
        load_table(csv, {}, "target: y, missing: unknown").preprocessing.encodings[0].flagged);
  }
  const Dataset doors =
      load_table(table_of("x", 100, [](int row) { return std::array{"2", "4.0", "5+"}[row % 3]; }));
  EXPECT_THAT(doors.preprocessing.encodings[0].categories, ElementsAre("2", "4", "5+"));
  EXPECT_THAT(doors.report.notes, ElementsAre(HasSubstr("both numbers and words")));
}

TEST_F(TableTest, AccountantsNegativesAreNumbers) {
  const Dataset data =
      load_table("x,y\n(1.5),0\n2.5-,1\n($3),0\n4,1\n", {}, "target: y, standardize: false");
  EXPECT_THAT(inputs_of(data.fold(0).train, 1), ElementsAre(-1.5, -2.5, -3, 4));
}

TEST_F(TableTest, ANoBreakSpaceMakesNoClassOfItsOwn) {
  EXPECT_THAT(fault_of([&] { load_table("x,y\n1,New York\n2,New\u00A0York\n"); }),
              HasSubstr("looks like the earlier label 'New York'"));
}

TEST_F(TableTest, ARowOfTotalsIsNotTrainedOn) {
  std::string csv = "shop,y\n";
  for (int row = 1; row <= 20; ++row) csv += fmt::format("s{},{}\n", row % 3, row);
  EXPECT_THAT(fault_of([&] { load_table(csv + "All,210\n", {.task = Task::kRegression}); }),
              HasSubstr("is a total"));
  EXPECT_EQ(load_table(csv + "s1,209\n", {.task = Task::kRegression}).fold(0).train.size(), 21);
}

TEST_F(TableTest, DatesGetTheCyclesThatTheyGoRound) {
  const auto cycles = [&](std::string_view first, std::string_view second) {
    return load_table(fmt::format("at,y\n{},0\n{},1\n", first, second))
        .preprocessing.encodings[0]
        .cycles;
  };
  EXPECT_THAT(cycles("2020-01-01", "2021-06-01 09:00"), ElementsAre(365.25, 7, 1));
  EXPECT_THAT(cycles("1/13/2020", "1/21/2020"), ElementsAre(7));
  EXPECT_THAT(cycles("2020-01-01", "2020-01-15"), IsEmpty());
  EXPECT_THAT(fault_of([&] { cycles("1/2/2020", "3/4/2020"); }), HasSubstr("date_dmy or date_mdy"));
  const Dataset told =
      load_table("at,y\n1/2/1970,0\n1/4/1970,1\n", {}, "target: y, columns: {at: date_mdy}");
  EXPECT_THAT(told.preprocessing.mean, ElementsAre(2));
}

TEST_F(TableTest, EachFileHasItsOwnOrderOfDayAndMonth) {
  // The day of 1970, from 0, in the first row of a validation file.
  const auto day = [&](std::string_view train, std::string_view held, std::string_view keys = "") {
    folder.write("t.csv", fmt::format("at,y\n{0},0\n{0},1\n", train));
    folder.write("held.csv", fmt::format("at,y\n{}\n", held));
    const std::string yaml = fmt::format(
        "{{train: {{csv: t.csv, target: y, {}}}, validation: {{csv: held.csv}}}}", keys);
    const Preprocessing fitted = Preprocessing::from_json(load(yaml).preprocessing.to_json());
    return inputs_of(load(yaml, {.reuse = fitted}).fold(0).validation, 1)[0] + fitted.mean[0];
  };
  EXPECT_THAT(fault_of([&] { day("1970-01-13", "1/2/1970,0"); }),
              HasSubstr("row 2, column 'at': '1/2/1970' does not show whether the day"));
  EXPECT_EQ(day("1970-01-13", "1/2/1970,0", "columns: {at: date_mdy}"), 1);
  EXPECT_EQ(day("1970-01-13", "1/2/1970,0\n1/13/1970,0"), 1);
  EXPECT_EQ(day("13/1/1970", "1/2/1970,0"), 31);
  EXPECT_EQ(day("13/1/1970", "1/2/1970,0\n1/13/1970,0"), 1);
  EXPECT_THAT(fault_of([&] { day("13/1/1970", "1/13/1970,0\n13/1/1970,0"); }),
              HasSubstr("row 3, column 'at': '13/1/1970' is not a date with the month first"));
}

TEST_F(TableTest, TheTargetUnderAnotherSpellingIsLeftOut) {
  std::string csv = "word,code,hint,y\n";
  Random random(2);
  for (int row = 0; row < 400; ++row) {
    const int y = row / 200;  // Sorted by the target, as many files are.
    const char* word = row == 7 ? "No" : row == 8 ? "" : y == 0 ? "no" : "yes";
    csv += fmt::format("{},{},{},{}\n", word, y + random.uniform() / 2,
                       random.uniform() < 0.1 ? 1 - y : y, y);
  }
  const Dataset data = load_table(csv);
  EXPECT_THAT(data.preprocessing.columns, ElementsAre("code", "hint"));
  EXPECT_THAT(data.report.notes,
              ElementsAre(HasSubstr("'word' is the target 'y' under another spelling"),
                          HasSubstr("'code' gives the target away")));
  EXPECT_THAT(load_table(csv, {}, "target: y, columns: {word: category}").preprocessing.columns,
              Contains("word"));
}

TEST_F(TableTest, TheTargetInAnotherUnitIsLeftOut) {
  std::string csv = "cents,estimate,fixed,other,y\n";
  Random random(3);
  for (int row = 0; row < 50; ++row) {
    const auto cents = static_cast<double>(random.below(100'000));
    csv += fmt::format("{},{},1,{},{}\n", cents, cents / 100 + random.uniform(), random.uniform(),
                       cents / 100);
  }
  EXPECT_THAT(
      load_table(csv, {.task = Task::kRegression}, "target: [other, y]").preprocessing.columns,
      ElementsAre("estimate", "fixed"));
}

TEST_F(TableTest, AStratifiedSplitGivesEachClassItsShare) {
  std::string csv = "x,y\n";
  for (int row = 0; row < 100; ++row) csv += fmt::format("k{},{}\n", row % 3, row < 10 ? 1 : 0);
  folder.write("t.csv", csv);
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Dataset data =
        load("{train: {csv: t.csv, target: y}, validation: 0.2}", {.sweep_seed = seed});
    EXPECT_EQ(std::ranges::count(targets_of(data.fold(0).validation), 1), 2);
  }
}

TEST_F(TableTest, FoldsValidateOnEveryRowOnceAndNeverTouchTheTestRows) {
  const Dataset data = load_numbered("validation: {folds: 3}, test: 0.2");
  EXPECT_EQ(data.test->rows, load_numbered("validation: 0.5, test: {rows: 20}").test->rows);
  std::multiset<float> validated(data.test->rows.begin(), data.test->rows.end());
  for (int repeat = 0; repeat < 3; ++repeat) {
    std::set<float> seen(data.test->rows.begin(), data.test->rows.end());
    for (const float row : targets_of(data.fold(repeat).train)) seen.insert(row);
    for (const float row : targets_of(data.fold(repeat).validation)) {
      EXPECT_TRUE(seen.insert(row).second);
      validated.insert(row);
    }
    EXPECT_EQ(data.fold(repeat).train.size() + data.fold(repeat).validation.size(), 80);
    EXPECT_EQ(seen.size(), 100U);
  }
  EXPECT_EQ(validated.size(), 100U);
  EXPECT_EQ(std::set(validated.begin(), validated.end()).size(), 100U);
}

TEST_F(TableTest, AllRowsTakesInTheOtherFilesToo) {
  const Dataset data = load_numbered("validation: {csv: t.csv}, test: 0.2, all_rows: true");
  EXPECT_EQ(data.summary(), "200 training rows, 1 feature, 1 target");
}

}  // namespace
}  // namespace rung
