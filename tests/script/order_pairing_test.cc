#include "worker/script/weights_pairing.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using Holds = ScriptSpec::Holds;

// Plays a story in which a digit is a line with that loss, S a save, and a dash a second of
// training. Returns the epoch given to each save, or '?' where there is no telling, or '.' if it is
// not kept.
std::string pair_up(std::string_view story, const ScriptSpec& spec) {
  WeightsPairing pairing(spec, 0);
  std::string answers;
  const auto note = [&](const WeightsPairing::Answer& answer) {
    answers += answer.epoch ? static_cast<char>('0' + *answer.epoch) : answer.unclear ? '?' : '.';
  };
  double time = 0, saved = 0;
  bool had_setup = false, had_line = false;
  std::optional<WeightsPairing::Save> save;
  for (const char event : story) {
    time += event == '-' ? 1 : 0.001;
    if (event == 'S') {
      save = {time, time, save.has_value() || had_setup};
      saved = time;
    } else if (event == '-') {
      const auto answer = save ? pairing.on_settled(*save) : std::nullopt;
      if (answer) note(*answer);
      if (answer) save.reset();
    } else {
      if (!std::exchange(had_line, true) && save && pairing.is_setup(*save, time)) {
        had_setup = true;
        save.reset();
        note({});
      }
      const WeightsPairing::Answer answer = pairing.on_line(event - '0', time, save);
      if (std::exchange(save, std::nullopt)) note(answer);
    }
  }
  if (save) note(pairing.on_exit(saved, save));
  return answers;
}

TEST(WeightsPairing, GivesEachSaveItsEpochOrSaysThatItCannot) {
  struct Row {
    const char* story;
    ScriptSpec spec;
    const char* answers;
  };
  const std::vector<Row> table = {
      {"-S5-S3-S4", {.holds = Holds::kLast}, "123"},
      {"-5S-3S-4S", {.holds = Holds::kLast}, "123"},
      {"5S3S4S", {.holds = Holds::kLast}, "123"},
      {"--S-5--S-3", {}, ".?"},  // It validates between saving and printing.
      {"--S-5--S-3", {.saves = ScriptSpec::Saves::kBeforePrinting}, "12"},
      {"-9--S-5--S-3", {}, "??"},  // The same, after a look at the untrained model.
      {"-S9-S-5-S-3", {}, "1??"},
      {"-5S-6-3S-4", {.holds = Holds::kBest}, "13"},
      {"-S5-6-S3-4", {}, "13"},
      {"-5S-6S-3S-4S", {}, "1.3."},  // Perhaps the best again, each time.
      {"-9-S8-7-S6", {}, "24"},
      {"-9-8S-7-6S", {}, "24"},
      {"-5-3-4S", {}, "?"},
      {"-5-3-4S", {.holds = Holds::kBest}, "2"},
      {"-5-3-4S", {.holds = Holds::kLast}, "3"},
      {"-5-4-3S", {}, "3"},
      {"S-5S-4S-6S", {}, ".???"},  // It saves its untrained weights first.
      {"S-5S-4S-6S", {.holds = Holds::kLast, .saves = ScriptSpec::Saves::kAfterPrinting}, ".123"},
      {"-S-S-5-S-S-4", {}, ".?"},  // Every so many steps.
      {"-9-8-S-7", {}, "?"},
      {"-S5-S3", {.metrics_file = "log.csv"}, "??"}};
  for (const auto& [story, spec, answers] : table)
    EXPECT_EQ(pair_up(story, spec), answers) << story;
}

}  // namespace
}  // namespace rung
