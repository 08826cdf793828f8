#include "data/datasets/dataset.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <set>

#include "data/datasets/array_file.h"
#include "tests/data/datasets/dataset_fixture.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

template <typename T>
std::string npy_file(std::string_view descr, std::string_view shape, const std::vector<T>& values,
                     std::string_view fortran_order = "False") {
  const std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n",
                                       descr, fortran_order, shape);
  std::string file = "\x93NUMPY\1\0"s + static_cast<char>(dict.size()) + '\0' + dict;
  for (const T& value : values) file.append(reinterpret_cast<const char*>(&value), sizeof value);
  return file;
}

class DatasetTest : public DatasetFixture {
 protected:
  Dataset load_arrays(std::string_view x, std::string_view y,
                      const DatasetOptions& options = {}) const {
    folder.write("x", x);
    folder.write("y", y);
    return load("{train: {x: x, y: y}, validation: {x: x, y: y}}", options);
  }

  const std::string two_classes = npy_file<std::int64_t>("<i8", "(2,)", {0, 1});
};

TEST_F(DatasetTest, AFractionSplitsTheRowsOncePerSweep) {
  std::string csv = "x,y\n";
  for (int row = 0; row < 100; ++row) csv += fmt::format("{0},{0}\n", row);
  folder.write("t.csv", csv);
  const auto split = [&](std::uint64_t seed) {
    return load(
        "{train: {csv: t.csv, target: y}, validation: 0.25, samples_per_epoch: 10, "
        "scale_target: false}",
        {.task = Task::kRegression, .sweep_seed = seed});
  };
  const Dataset data = split(1);
  EXPECT_EQ(
      data.summary(),
      "75 training and 25 validation rows, stratified, 1 feature, 1 target, 10 rows an epoch");
  EXPECT_THAT(data.files, ElementsAre(folder.path() / "t.csv"));
  EXPECT_EQ(targets_of(data.fold(0).validation), targets_of(split(1).fold(0).validation));
  EXPECT_NE(targets_of(data.fold(0).validation), targets_of(split(2).fold(0).validation));

  std::vector<float> seen = targets_of(data.fold(0).train);
  EXPECT_NEAR(data.preprocessing.mean[0], std::reduce(seen.begin(), seen.end()) / 75.0, 1e-9);
  std::ranges::copy(targets_of(data.fold(0).validation), std::back_inserter(seen));
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 100U);
}

TEST_F(DatasetTest, FeaturesAreStandardisedBeforeTheyLosePrecision) {
  const Dataset data = load_table("time,fixed,y\n1700000001,0.1,a\n1700000005,0.1,b\n");
  EXPECT_THAT(inputs_of(data.fold(0).train, 2), ElementsAre(-1, 0, 1, 0));
  EXPECT_EQ(Preprocessing::from_json(data.preprocessing.to_json()), data.preprocessing);
}

TEST_F(DatasetTest, ColumnsAreChosenByName) {
  constexpr std::string_view kTable = ",id,a,b,Y\n0,p,1,2,0\n1,q,3,4,1\n";
  const Dataset rest = load_table(kTable, {}, "target: y, ignore: id, standardize: false");
  EXPECT_THAT(inputs_of(rest.fold(0).train, 2), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(load_table(kTable, {}, "target: y, features: [B, a]").preprocessing.columns,
              ElementsAre("b", "a"));
}

TEST_F(DatasetTest, ClassesAreNumberedInOrderOfTheirLabels) {
  const Dataset data = load_table("x,y\n1,dog\n2,10\n3,9.0\n4,cat\n5,9\n");
  EXPECT_THAT(data.preprocessing.class_names, ElementsAre("9", "10", "cat", "dog"));
  EXPECT_THAT(targets_of<std::int64_t>(data.fold(0).train), ElementsAre(3, 1, 0, 2, 0));
  EXPECT_THAT(targets_of<std::int64_t>(data.fold(0).validation), ElementsAre(3, 1, 0, 2, 0));
}

TEST_F(DatasetTest, BinaryTargetsAreTwoLabelsOrProbabilities) {
  const DatasetOptions binary{.task = Task::kBinary};
  EXPECT_THAT(targets_of(load_table("x,y\n1,yes\n2,no\n", binary).fold(0).train),
              ElementsAre(1, 0));
  EXPECT_THAT(targets_of(load_table("x,y\n1,-1\n2,1\n", binary).fold(0).train), ElementsAre(0, 1));
  EXPECT_THAT(targets_of(load_table("x,y\n1,0.25\n2,1\n", binary).fold(0).validation),
              ElementsAre(0.25, 1));
  EXPECT_THAT(targets_of(load_table("x,y,z\n1,0,1\n", binary, "target: [z, y]").fold(0).train, 2),
              ElementsAre(1, 0));
  EXPECT_THAT(fault_of([&] { load_table("x,y\n1,a\n2,b\n3,c\n", binary); }),
              HasSubstr("row 4, column 'y': 'c' is a third label"));
}

TEST_F(DatasetTest, AGivenPreprocessingIsAppliedInsteadOfFitted) {
  const Preprocessing first = load_table("a,b,y\n0,0,cat\n2,4,dog\n").preprocessing;
  const Dataset again = load_table("y,B,a\ndog,6,0\n", {.reuse = first});
  EXPECT_EQ(again.preprocessing, first);
  EXPECT_THAT(inputs_of(again.fold(0).train, 2), ElementsAre(-1, 2));
  EXPECT_THAT(targets_of(again.fold(0).train), ElementsAre(1));
  EXPECT_THAT(fault_of([&] { load_table("a,b,y\n0,0,Dog\n", {.reuse = first}); }),
              HasSubstr("class 'Dog'; did you mean 'dog'?"));
}

TEST_F(DatasetTest, AnEmbeddingGetsWholeNumbersUnscaled) {
  const Dataset data = load_table("x,y\n7,a\n2,b\n", {.integer_inputs = true});
  EXPECT_THAT(inputs_of<std::int64_t>(data.fold(0).train, 1), ElementsAre(7, 2));
  EXPECT_EQ(data.largest_input, 7);
  EXPECT_THAT(fault_of([&] { load_table("x,y\n1.5,a\n", {.integer_inputs = true}); }),
              HasSubstr("row 2, column 'x': an embedding takes whole numbers"));
}

TEST_F(DatasetTest, FaultsPointAtTheirSetting) {
  folder.write("t.csv", "x,label\n1,a\n2,b\n");
  folder.write("gap.csv", "x,label\n1,\n2,NA\n");
  folder.write("same.csv", "x,label\n1,a\n2,a\n");
  folder.write("slip.csv", "x,label\n1,cat\n2,Cat.\n");
  folder.write("bare.csv", "x,label\n");
  for (const auto& [yaml, pattern] : std::vector<std::pair<std::string, std::string>>{
           {"train: {csv: no.csv, target: label}", "/train/csv: .*no.csv does not exist"},
           {"train: {csv: t.csv, target: lable}", "/train/target: .*did you mean 'label'"},
           {"train: {csv: t.csv}", "/train: train has no 'target'"},
           {"train: {csv: t.csv, target: label, encoding: ansi}", "/train/encoding: 'ansi' is no"},
           {"train: t.csv", "/train: .*either"},
           {"train: {csv: gap.csv, target: label}", "/train/csv: no row of .*gap.csv has a target"},
           {"train: {csv: same.csv, target: label}", "/train/target: every row has the label 'a'"},
           {"train: {csv: slip.csv, target: label}", "row 3.*looks like the earlier label 'cat'"},
           {"train: {csv: bare.csv, target: label}", "/train/csv: .*no rows"},
           {"train: {csv: t.csv, target: label, ignore: x}", "no columns to use as features"},
           {"train: {csv: t.csv, target: label, features: label}", "/train/features: the target"},
           {"{train: {csv: t.csv, target: label}, validation: 10}", "/validation: .*a fraction"},
           {"{train: {csv: t.csv, target: label}, validation: {rows: 2}}", "none to train on"},
           {"{train: {x: a, y: b}, folder: nowhere}", "/folder: .*--set trainer.data.folder"},
           {"{train: {x: a, y: b}, standardise: no}", "did you mean 'standardize'"},
           {"train: {x: t.csv, y: t.csv}", "/train/x: .*neither a .npy nor an IDX"},
       }) {
    EXPECT_THAT(fault_of([&] { load(yaml); }), testing::ContainsRegex(pattern));
  }
}

TEST_F(DatasetTest, NpyValuesAreUsedAsTheyAreWhateverTheirType) {
  for (const std::string& x : {
           npy_file<float>("<f4", "(2, 2)", {1, 2, 3, 4}),
           npy_file<double>("<f8", "(2L, 2L)", {1, 2, 3, 4}),
           npy_file<std::uint16_t>("<f2", "(2, 2)", {0x3C00, 0x4000, 0x4200, 0x4400}),
           npy_file<std::uint8_t>("|u1", "(2, 2)", {1, 2, 3, 4}),
           npy_file<std::int16_t>(">i2", "(2, 2)", {0x100, 0x200, 0x300, 0x400}),
           npy_file<std::int32_t>("<i4", "(2, 2)", {1, 3, 2, 4}, "True"),
       }) {
    EXPECT_THAT(inputs_of(load_arrays(x, two_classes).fold(0).train, 2), ElementsAre(1, 2, 3, 4))
        << x;
  }
}

TEST_F(DatasetTest, IdxBytesAreDividedBy255) {
  const Dataset data =
      load_arrays("\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\0\x33\x07\xFF"s, "\0\0\x08\1\0\0\0\2\4\1"s);
  EXPECT_THAT(inputs_of(data.fold(0).train, 2), ElementsAre(0, 0.2F, 7 / 255.0F, 1));
  EXPECT_THAT(targets_of<std::int64_t>(data.fold(0).train), ElementsAre(4, 1));
  EXPECT_EQ(data.summary(), "2 training and 2 validation rows, inputs of shape [1, 2], 5 classes");
}

TEST_F(DatasetTest, AnNpyFileMayExceedMemory) {
  constexpr std::int64_t kRows = 1 << 18;
  constexpr std::int64_t kWidth = 1 << 18;
  const std::string header = npy_header(kRows, std::array{kWidth});
  resize_file(folder.write("x.npy", header), header.size() + kRows * kWidth * sizeof(float));
  folder.write("y.npy", npy_header(kRows, {}) + std::string(kRows * sizeof(float), '\0'));
  const Dataset data = load("{train: {x: x.npy, y: y.npy}, validation: {rows: 2}}");
  EXPECT_EQ(data.fold(0).train.size(), kRows - 2);
  EXPECT_EQ(inputs_of(data.fold(0).validation, kWidth), std::vector<float>(2 * kWidth));
}

TEST_F(DatasetTest, BadArraysAreRefusedWithTheCause) {
  const std::string good = npy_file<float>("<f4", "(2,)", {1, 2});
  for (const auto& [x, y, message] : std::vector<std::array<std::string, 3>>{
           {npy_file<float>("<f4", "(2, 2)", {1, 2, 3}), two_classes, "is cut short"},
           {npy_file<float>("<f4", "(3,)", {1, 2, 3}), two_classes, "has 2 rows, but"},
           {npy_file<float>("<f4", "(2,)", {1, NAN}), two_classes, "holds nan at index 1"},
           {npy_file<float>("|O", "(2,)", {}), two_classes, "has dtype '|O'"},
           {npy_file<float>("<f4", "(0, 3)", {}), two_classes, "has shape [0, 3]"},
           {npy_file<float>("<f4", "(4294967296, 4294967296)", {}), two_classes, "impossible"},
           {npy_file<float>("<f4", "(2", {}), two_classes, "damaged .npy header"},
           {good, npy_file<float>("<f4", "(2,)", {0, 0.5}), "classes must be whole numbers"},
           {good, npy_file<float>("<f4", "(2, 2)", {0, 1, 1, 0}), "one-hot"},
       }) {
    EXPECT_THAT(fault_of([&] { load_arrays(x, y); }), HasSubstr(message));
  }
  for (std::size_t length = 0; length < good.size(); ++length) {
    EXPECT_THROW(load_arrays(good.substr(0, length), two_classes), FieldError) << length;
  }
}

}  // namespace
}  // namespace rung
