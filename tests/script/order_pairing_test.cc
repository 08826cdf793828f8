#include "script/runner/order_pairing.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using Saves = ScriptSpec::Saves;

// Plays a story in which a digit is a line with that loss, and S a save. Returns the epoch given to
// each save, or '.' for none, and '!' where earlier answers were taken back.
std::string pair_up(std::string_view story, Saves stated = Saves::kUnstated, bool resumes = false) {
  OrderPairing pairing(stated, resumes);
  std::string answers;
  std::optional<OrderPairing::Save> save;
  const auto note = [&](const OrderPairing::Answer& answer) {
    if (answer.is_mistaken) answers += '!';
    if (save && !answer.is_mistaken)
      answers += answer.epoch ? static_cast<char>('0' + *answer.epoch) : '.';
    save.reset();
  };
  for (const char event : story) {
    if (event == 'S') {
      save = {save.has_value()};
    } else {
      note(pairing.on_line({{"loss", event - '0'}}, save));
    }
  }
  note(pairing.on_exit(save));
  return answers;
}

TEST(OrderPairing, GivesEachSaveItsEpochWhileOneHabitExplainsThemAll) {
  const std::vector<std::pair<const char*, const char*>> table = {
      {"S5S3S4", "123"},   {"5S3S4S", "123"},   {"S56S34", "13"},  // Only at a new best.
      {"5S63S4", "13"},    {"5S53S", "13"},                        // A tie may be saved, or not.
      {"5S5S6", "12"},     {"S5S4S6S", "123!"},  // Untrained weights first, or a last save.
      {"9S5S6S4", "123!"},                       // A line before any training.
      {"534S", "!."},      {"54S36S", "!.."},    // Every other epoch.
      {"SS5SS4", "!."}};                         // Every so many steps.
  for (const auto& [story, answers] : table) EXPECT_EQ(pair_up(story), answers) << story;
}

TEST(OrderPairing, TakesTheUsersWord) {
  EXPECT_EQ(pair_up("S5S4S6S", Saves::kAfterPrinting), ".123");
  EXPECT_EQ(pair_up("S5S4S6S", Saves::kBeforePrinting), "123.");
  EXPECT_EQ(pair_up("5SS43S6", Saves::kBeforePrinting), "24");
}

TEST(OrderPairing, KnowsNoBestAfterAResume) {
  EXPECT_EQ(pair_up("5S6S", Saves::kUnstated, true), "12");
  EXPECT_EQ(pair_up("S56S3", Saves::kUnstated, true), "1!.");
}

}  // namespace
}  // namespace rung
