#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "storage/catalog/catalog.h"

namespace rung {

// One configuration's metric less another's, from trials that are paired by their seeds.
struct PairedDifference {
  // Needs one or more.
  explicit PairedDifference(std::span<const double> differences);

  struct Interval {
    double low = 0;
    double high = 0;
  };

  bool is_told_apart() const { return interval && (interval->low > 0 || interval->high < 0); }
  // The pairs in all with which a difference as large as `mean` would be told apart four times in
  // five. Nothing if that is over kMostRepeats, or cannot be known from one pair.
  std::optional<std::int64_t> pairs_to_tell() const;

  std::int64_t pairs = 0;
  double mean = 0;
  double deviation = 0;
  std::optional<Interval> interval;  // Student's, of 95%. It takes two pairs.
};

// Of a configuration's repeats and the baseline's that both ran to their end. Nothing if none did.
std::optional<PairedDifference> against_baseline(const Catalog& catalog,
                                                 std::int64_t configuration);

// The value that `share` of Student's distribution lies below, for a share from 0.5 up to 1.
double student_quantile(double share, std::int64_t freedom);

}  // namespace rung
