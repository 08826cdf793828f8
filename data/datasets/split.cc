#include "data/datasets/split.h"

#include <algorithm>
#include <map>

#include "base/lists.h"
#include "base/random.h"

namespace rung {
namespace {

// Each row's class, or the tenth of the values that its first target lies in.
std::vector<std::int64_t> strata_of(const Array& targets, Task task) {
  std::vector<double> firsts(targets.rows());
  std::vector<double> row(targets.row_size());
  for (std::int64_t i = 0; i < targets.rows(); ++i) {
    targets.read(i, 1, row.data());
    firsts[i] = row[0];
  }
  std::vector<double> borders;
  if (task == Task::kRegression) {
    constexpr std::size_t kParts = 10;
    std::vector<double> sorted = firsts;
    std::ranges::sort(sorted);
    for (std::size_t i = 1; i < kParts; ++i) borders.push_back(sorted[i * sorted.size() / kParts]);
  }
  return transformed(firsts, [&](double value) -> std::int64_t {
    return borders.empty() ? std::llround(value)
                           : std::ranges::lower_bound(borders, value) - borders.begin();
  });
}

// Spreads each stratum's rows evenly along the shuffle, so that any stretch of it has its share of
// each. A stratum of one row lands in the middle, which trains.
std::vector<std::int64_t> stratified_order(const Permutation& shuffle,
                                           const std::vector<std::int64_t>& strata) {
  struct Stratum {
    double size = 0;
    double placed = 0;
  };
  std::map<std::int64_t, Stratum> tallies;
  for (const std::int64_t stratum : strata) ++tallies[stratum].size;
  std::vector<std::int64_t> order(strata.size());
  std::vector<double> positions(strata.size());
  for (std::int64_t place = 0; place < std::ssize(order); ++place) {
    order[place] = shuffle[place];
    Stratum& stratum = tallies[strata[order[place]]];
    positions[order[place]] = (stratum.placed++ + 0.5) / stratum.size;
  }
  std::ranges::stable_sort(order, {}, [&](std::int64_t row) { return positions[row]; });
  return order;
}

std::int64_t rows_held(const HeldOut& set, std::int64_t rows) {
  if (set.files || (!set.rows && set.fraction == 0)) return 0;
  return set.rows.value_or(std::max<std::int64_t>(1, std::llround(set.fraction * rows)));
}

void require_rows_left(const DataSettings& settings, std::string_view set, std::int64_t held,
                       std::int64_t rows) {
  if (held < rows) return;
  settings.field.find(set)
      .value_or(settings.field)
      .fail(fmt::format(
          "{} takes {} of the {} rows and leaves none to train on; hold out fewer, or add rows.",
          set, held, rows));
}

}  // namespace

Split Split::make(const DataSettings& settings, const Array& targets, Task task,
                  std::uint64_t sweep_seed) {
  const std::int64_t rows = targets.rows();
  const std::int64_t tested = rows_held(settings.test, rows);
  if (settings.all_rows || (settings.validation.files && tested == 0))
    return {.folds = {{.train = {.count = rows}}}, .fitting = {.count = rows}};

  Split split{.is_stratified = settings.stratify.value_or(settings.train.is_table() ||
                                                          settings.folds > 1 || tested > 0)};
  RowSelection order{.shuffle = Permutation(rows, mix_seed(sweep_seed, "validation"))};
  if (split.is_stratified) {
    order.listed = std::make_shared<const std::vector<std::int64_t>>(
        stratified_order(*order.shuffle, strata_of(targets, task)));
  }
  const auto stretch = [&](std::int64_t first, std::int64_t count) {
    RowSelection selection = order;
    selection.first = first;
    selection.count = count;
    return selection;
  };

  // Test rows come from the far end, so that they do not depend on how the rest is divided.
  require_rows_left(settings, "test", tested, rows);
  const std::int64_t rest = rows - tested;
  split.test = stretch(rest, tested);
  const std::int64_t held = settings.folds > 1 ? 0 : rows_held(settings.validation, rows);
  require_rows_left(settings, "validation", held, rest);
  split.fitting = stretch(held, rest - held);
  if (settings.folds == 1) {
    split.folds = {{split.fitting, stretch(0, held)}};
    return split;
  }
  if (rest < settings.folds) {
    settings.field.at("validation")
        .fail(fmt::format("{} rows cannot make {} folds; use fewer.", rest, settings.folds));
  }
  for (std::int64_t fold = 0; fold < settings.folds; ++fold) {
    const std::int64_t first = fold * rest / settings.folds;
    const std::int64_t count = (fold + 1) * rest / settings.folds - first;
    RowSelection train = stretch(0, rest - count);
    train.gap = count;
    train.gap_at = first;
    split.folds.push_back({train, stretch(first, count)});
  }
  return split;
}

}  // namespace rung
