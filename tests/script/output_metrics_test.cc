#include "script/output_metrics.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

// Fed a byte at a time, since output may be cut anywhere.
std::string epochs_in(std::string_view output, const ScriptSpec& spec = {}) {
  OutputMetrics metrics(spec, {"loss"}, 5);
  for (const char c : output) metrics.feed({&c, 1});
  metrics.finish();
  std::string text;
  for (const Shown& shown : metrics.shown()) {
    for (const auto& [name, value] : shown.metrics) text += fmt::format("{}={} ", name, value);
    text += "| ";
  }
  return text;
}

TEST(OutputMetrics, FindsTheUsualForms) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {"lr=3\nloss=0.5, acc: 1e-1\r\nloss = -2", "acc=0.1 loss=0.5 | loss=-2 | "},
      {"INFO {\"loss\": NaN, \"val\": {\"f1\": 2}, \"note\": \"x\"}\n", "loss=nan val.f1=2 | "},
      {"{'loss': tensor(0.25), 'epoch': np.float64(1.0)}\n", "epoch=1 loss=0.25 | "},
      {"\x1b[1;32mloss\x1b[0m: \x1b]0;title\ainf\n", "loss=inf | "},
      {"train_loss=1 loss_scale=2 val/loss=3 loss: information\nBest loss: 4\n", ""},
      {"\xff\xfe loss=1\nloss=1\n", "loss=1 | loss=1 | "},
      {"\r1/3 loss=9\r2/3 loss=8\r3/3 loss=7\r3/3 loss=7\n\r1/3 loss=7\r3/3 loss=6\n",
       "loss=7 | loss=6 | "},
      {"\r3/3\r3/3 loss=7\r0/3 loss=7\r3/3 loss=7\r3/3 loss=6\r0/3 loss=6", "loss=7 | loss=6 | "},
      {"\r1/5 loss=3\r2/5 loss=3\r2/5 loss=2\r", "loss=3 | loss=2 | "},
      {"\r1/3\r   \rloss=2\n\r2/3\r   \rloss=2\n", "loss=2 | loss=2 | "},
      {"loss=0.3\nloss=0.9\nDone. Best epoch 1: loss=0.30001\nnew best at 3: loss=0.1\n",
       "loss=0.3 | loss=0.9 | loss=0.1 | "},
      {"Epoch 1\n\r1/2\r2/2 loss: 8\nEpoch 2\n\r1/2\r2/2 loss: 8\n", "loss=8 | loss=8 | "},
      {"1/2 loss: 9\b\b\b\r2/2 loss: 8\n", "loss=8 | "}};
  for (const auto& [output, epochs] : table) EXPECT_EQ(epochs_in(output), epochs) << output;
}

TEST(OutputMetrics, GivesOtherLinesMetricsToTheRightEpoch) {
  const ScriptSpec spec{.patterns = {{"train", R"(train (\S+))"},
                                     {"loss", R"(valid (\S+))"},
                                     {"acc", R"(acc (\S+))"},
                                     {"test", R"(test (\S+))"}}};
  EXPECT_EQ(epochs_in("train 9\ntrain 1\nvalid 2,\nacc 3\ntrain 4\nvalid 5\nacc 6\ntest 7\n", spec),
            "acc=3 loss=2 train=1 | acc=6 loss=5 train=4 | ");
}

TEST(OutputMetrics, SuggestsAPatternThatMatches) {
  for (const std::string output :
       {"| epoch 1 | valid loss  0.5 | ppl 7\ndone in 3 s\n", "Val. Loss: 0.5\n", "0.5\n",
        "valid | epoch 001 | loss 0.5 | nll_loss 5.1\n", "Loss at step 10: 0.5\n",
        "best loss 0.1, loss (mean) 0.5\n"}) {
    const ScriptSpec plain;
    OutputMetrics metrics(plain, {"loss"}, 5);
    metrics.feed(output);
    const std::string error = metrics.no_metric_error();
    const std::size_t start = error.find("{loss: '") + 8;
    const ScriptSpec spec{
        .patterns = {{"loss", error.substr(start, error.find("'}", start) - start)}}};
    EXPECT_EQ(epochs_in(output, spec), "loss=0.5 | ") << error;
  }
}

TEST(OutputMetrics, TakesTheErrorFromATraceback) {
  const ScriptSpec plain;
  OutputMetrics metrics(plain, {"loss"}, 5);
  metrics.feed(
      "\r 0%| | 0/40Traceback (most recent call last):\n  File \"a.py\"\n    f()\nKeyError: "
      "'x'\n\nSet "
      "HYDRA_FULL_ERROR=1\n");
  EXPECT_EQ(metrics.last_words(), "KeyError: 'x'");
}

}  // namespace
}  // namespace rung
