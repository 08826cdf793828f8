#include "rung/ensemble.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "tests/scratch_folder.h"
#include "trainer/predict/manifest.h"
#include "weights/state_dict.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kOneOutput = R"([{"linear": {"out_features": 1, "bias": false}}])";

class EnsembleTest : public testing::Test {
 protected:
  // A member with one tensor.
  void add(std::string_view model, const weights::Shape& shape, const std::vector<float>& values) {
    const std::int64_t trial = std::ssize(manifest.members);
    const Path name = fmt::format("{}.pt", trial);
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                 values.size() * sizeof(float));
    weights::write_state_dict(folder.path() / name,
                              {{"0.weight", {weights::Dtype::kFloat32, shape, bytes}}});
    manifest.members.push_back({trial, Json::parse(model), name});
  }

  Ensemble open(const std::string& device = "cpu") const {
    folder.write(EnsembleManifest::kFileName, to_text(manifest.to_json()));
    return Ensemble(folder.path(), device);
  }

  template <typename Value>
  Prediction predict(const std::vector<Value>& rows) const {
    Prediction prediction;
    open().predict(rows, prediction);
    return prediction;
  }

  ScratchFolder folder;
  EnsembleManifest manifest{{.task = Task::kRegression, .input_shape = {2}, .target_shape = {1}}};
};

TEST_F(EnsembleTest, GivesTheMeanTheSpreadAndEachMember) {
  add(kOneOutput, {1, 2}, {1, 0});
  add(kOneOutput, {1, 2}, {0, 1});
  const Prediction prediction = predict<float>({1, 5, 2, 2});
  EXPECT_THAT(prediction.mean, ElementsAre(3, 2));
  EXPECT_THAT(prediction.spread, ElementsAre(2, 0));
  EXPECT_THAT(prediction.members, ElementsAre(1, 2, 5, 2));
  EXPECT_THAT(prediction.classes, ElementsAre());
  EXPECT_EQ(predict<float>({}).rows, 0);
}

TEST_F(EnsembleTest, AppliesTheTrainingsPreprocessing) {
  add(kOneOutput, {1, 2}, {1, 10});
  manifest.preprocessing.byte_divisor = 255;
  EXPECT_THAT(predict<std::uint8_t>({255, 255}).mean, ElementsAre(11));
  manifest.preprocessing.mean = {1e9, 0};
  manifest.preprocessing.deviation = {1, 4};
  manifest.preprocessing.columns = {"a", "b"};
  manifest.preprocessing.encodings.resize(2);
  manifest.preprocessing.fill = {0, 0};
  EXPECT_THAT(predict<double>({1e9 + 1, 8}).mean, ElementsAre(21));
}

TEST_F(EnsembleTest, AnIndexNeverReachesAnotherMembersEmbedding) {
  constexpr std::string_view kTable =
      R"([{"embedding": {"num_embeddings": 2, "embedding_dim": 1}}, "flatten"])";
  add(kTable, {2, 1}, {1, 2});
  add(kTable, {2, 1}, {3, 4});
  EXPECT_THAT(predict<float>({1, 0}).members, ElementsAre(2, 1, 4, 3));
  EXPECT_THAT([&] { predict<float>({2, 0}); }, ThrowsMessage<InputError>(HasSubstr("from 0 to 1")));
}

TEST_F(EnsembleTest, ThreadsMayShareOne) {
  add(kOneOutput, {1, 2}, {1, 1});
  const Ensemble ensemble = open("auto");
  const auto sum_many = [&](float first) {
    Prediction prediction;
    for (int i = 0; i < 2000; ++i) {
      ensemble.predict(std::vector{first, static_cast<float>(i)}, prediction);
      ASSERT_EQ(prediction.mean[0], first + i);
    }
  };
  const std::jthread other(sum_many, 0.5F);
  sum_many(7);
}

TEST_F(EnsembleTest, MisuseGetsAMessage) {
  const auto says = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { return Ensemble(folder.path()); }, says("--export"));
  add(kOneOutput, {1, 2}, {1, 1});
  EXPECT_THAT([&] { predict<float>({1, 2, 3}); }, says("rows of 2 values, but was given 3"));
  EXPECT_THAT([&] { open("gpu"); }, says("unknown device 'gpu'"));
  EXPECT_THAT([&] { open("cuda:99"); }, says("there is no device 'cuda:99'"));
  add(kOneOutput, {2, 1}, {1, 1});
  EXPECT_THAT([&] { open(); }, says("needs a float32 '0.weight' of shape [1, 2]"));
}

}  // namespace
}  // namespace rung
