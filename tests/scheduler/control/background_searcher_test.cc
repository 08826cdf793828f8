#include <gtest/gtest.h>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

TEST(Suggestions, DoNotHoldUpReports) {
  MemorySweep sweep("{search: tpe, space: {x: {uniform: [0, 1]}}, scheduler: {max_epochs: 1}}");
  std::function<void()> think;
  sweep.restart({.offload = [&](const auto& work, const auto& done) {
    think = [work, done] {
      work();
      done();
    };
  }});
  Controller& controller = *sweep.controller;
  ASSERT_FALSE(controller.prepare());
  think();
  ASSERT_TRUE(controller.prepare());
  const Launch first = controller.launch("one", 0);
  controller.commit(0);

  ASSERT_FALSE(controller.prepare());
  EXPECT_TRUE(controller.can_delay_commit());
  EXPECT_EQ(controller.on_report(MemorySweep::report({first.attempt, 1}, 0.5), 0).action,
            Verdict::Action::kStop);
  EXPECT_FALSE(controller.can_delay_commit());
  controller.commit(0);
  EXPECT_FALSE(controller.prepare());
  EXPECT_FALSE(controller.is_over());

  think();
  ASSERT_TRUE(controller.prepare());
  EXPECT_NE(controller.launch("two", 0).config, first.config);
}

}  // namespace
}  // namespace rung
