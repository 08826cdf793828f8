#include "script/printed_values.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

std::optional<double> value_in(const std::string& line, const std::string& metric = "val_loss") {
  const Metrics found = PrintedValues({metric}).read(line).metrics;
  return found.empty() ? std::nullopt : std::optional(found.at(metric));
}

TEST(PrintedValues, ReadsANumberWholeOrNotAtAll) {
  const std::vector<std::pair<std::string, std::optional<double>>> table = {
      {"1,250.40", 1250.4}, {"12,345,678", 12345678},
      {"0,25", 0.25},       {"1,acc=2", 1},
      {"2.5e-3", 0.0025},   {"1.e2", 100},
      {"-.5", -0.5},        {"0.5.", 0.5},
      {"98%", 98},          {"3/4", 0.75},
      {"$2.5", 2.5},        {"1.2k", {}},
      {"3:25", {}},         {"0.5/0.4", {}},
      {"1.2.3", {}},        {"0.5,0.6", {}},
      {"1_000", {}},        {"0x1f", {}},
      {"1e-", {}}};
  for (const auto& [number, value] : table)
    EXPECT_EQ(value_in("val_loss: " + number), value) << number;
}

TEST(PrintedValues, KnowsTheUsualSpellings) {
  for (const char* line :
       {"step 5: train loss 9, val loss 2.47", "Train Loss: 9 | Val Loss: 2.47",
        "| valid loss  2.47 | ppl 9", "loss_train: 9 loss_val: 2.47", "Loss/val=2.47",
        "{'eval_loss': '2.47', 'epoch': '1'}", "Avg validation loss: 2.47",
        "Validation set: Average loss: 2.47, Accuracy: 9/10", "val Loss: 2.47 Acc: 0.9",
        "    val_loss       : 2.47", "ValLoss=2.47", "[3/8] val_loss 9 ( 2.47)",
        "val_loss 2.47 best_val_loss 1 (9 it/s)"})
    EXPECT_EQ(value_in(line), 2.47) << line;
}

TEST(PrintedValues, PassesOverWhatIsNoSuchValue) {
  for (const char* line :
       {"loss: 2", "train loss 2", "test loss 2", "best val loss 2", "best_val_loss=2",
        "val_loss_weight=2", "val_loss did not improve from 2",
        "saved ckpt/epoch=3-val_loss=0.25.ckpt",
        "saved epoch=3-val_loss=0.25-acc=0.9.ckpt as top 1", "in runs/val_loss=0.25/model",
        "to out/epoch=3-val_loss=0.25", "'val_loss=0.25.pt'"})
    EXPECT_EQ(value_in(line), std::nullopt) << line;
}

TEST(PrintedValues, KeepsToTheMetricsOwnSpellingOnceItHasCome) {
  PrintedValues values({"val_loss", "val_acc"});
  EXPECT_EQ(values.read("val_loss=1 Val Accuracy: 0.5 train loss 3").metrics.at("val_acc"), 0.5);
  EXPECT_TRUE(values.read("dev loss 2").metrics.empty());
}

TEST(MetricName, KnowsWhichWayTheUsualOnesAreBetter) {
  EXPECT_EQ(MetricName("val/acc").usual_mode(), Mode::kMax);
  EXPECT_EQ(MetricName("metrics/mAP_0.5").usual_mode(), Mode::kMax);
  EXPECT_EQ(MetricName("test RMSE").usual_mode(), Mode::kMin);
  for (const char* name : {"score", "top1_error", "neg_mse", "dice_loss"})
    EXPECT_EQ(MetricName(name).usual_mode(), std::nullopt) << name;
}

}  // namespace
}  // namespace rung
