#include "script/metric_names.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace rung {
namespace {

constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"vali", "val"},
    {"valid", "val"},
    {"validation", "val"},
    {"validate", "val"},
    {"eval", "val"},
    {"evaluation", "val"},
    {"dev", "val"},
    {"training", "train"},
    {"accuracy", "acc"},
});
constexpr auto kBetterIfLess =
    std::to_array<std::string_view>({"loss", "err", "error", "mse", "rmse", "mae", "mape", "ppl",
                                     "perplexity", "nll", "wer", "cer", "fid", "bpc"});
constexpr auto kBetterIfMore = std::to_array<std::string_view>(
    {"acc",    "acc1", "acc5", "top1",  "top5", "prec",   "precision",
     "recall", "f1",   "auc",  "auroc", "map",  "iou",    "miou",
     "dice",   "bleu", "psnr", "ssim",  "r2",   "reward", "correlation"});

}  // namespace

MetricName::MetricName(std::string_view spelling) {
  unsigned char before = ' ';
  for (const unsigned char c : spelling) {
    const bool is_hump = std::isupper(c) != 0 && std::islower(before) != 0 &&
                         words_.back().size() > 2;  // As in ValLoss, but not mAP or mIoU.
    if (std::isalnum(c) != 0) {
      if (std::isalnum(before) == 0 || is_hump) words_.emplace_back();
      words_.back() += static_cast<char>(std::tolower(c));
    }
    before = c;
  }
  for (const auto& [synonym, word] : kSynonyms)
    std::ranges::replace(words_, synonym, std::string(word));
  std::ranges::sort(words_);
}

bool MetricName::has(std::string_view word) const { return std::ranges::count(words_, word) > 0; }

std::optional<Mode> MetricName::usual_mode() const {
  const auto has_one_of = [this](const auto& names) {
    return std::ranges::any_of(names, [this](std::string_view name) { return has(name); });
  };
  const bool less = has_one_of(kBetterIfLess), more = has_one_of(kBetterIfMore);
  if (less == more || has("neg") || has("negative")) return std::nullopt;
  return less ? Mode::kMin : Mode::kMax;
}

void add_wanted_names(Metrics& row, const std::vector<std::string>& wanted) {
  for (const std::string& name : wanted) {
    for (const std::string& spelling : {name, "val " + name}) {
      if (row.contains(name)) break;
      const MetricName meant(spelling);
      const auto is_it = [&](const auto& entry) { return MetricName(entry.first) == meant; };
      if (std::ranges::count_if(row, is_it) == 1)
        row[name] = std::ranges::find_if(row, is_it)->second;
    }
  }
}

}  // namespace rung
