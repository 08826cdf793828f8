#include "scheduler/search/substitution.h"

#include <gmock/gmock.h>

#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

const Json kConfig = yaml("{hidden: 64, optimizer: {lr: 1e-3}, data.path: $hidden}");

TEST(Substitution, ReplacesWholeStringsWithValuesOfAnyType) {
  const Json section = yaml("{model: [{linear: $hidden}], all: $optimizer, lr: $optimizer.lr}");
  EXPECT_EQ(to_text(substitute(Field(section), kConfig)),
            R"({"model":[{"linear":64}],"all":{"lr":0.001},"lr":0.001})");
}

TEST(Substitution, LeavesOtherTextAlone) {
  const Json section = yaml("[$$hidden, a$hidden, $, $data.path, null]");
  EXPECT_EQ(substitute(Field(section), kConfig), yaml("[$hidden, a$hidden, $, $hidden, null]"));
}

TEST(Substitution, AnUndefinedNameGetsItsPlaceAndTheNearestName) {
  const Json section = yaml("{steps: [1, $optimiser.lr]}");
  EXPECT_EQ(field_error_of([&] { substitute(Field(section), kConfig); }),
            "/steps/1: '$optimiser.lr' is not defined in the space; did you mean '$optimizer.lr'?");
  EXPECT_THAT(field_error_of([&] { substitute(Field(section), Json::object()); }),
              testing::HasSubstr("add 'optimiser.lr' to the space"));
}

}  // namespace
}  // namespace rung
