#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/datasets/preprocessing.h"

// The metrics that are no mean over rows, each as scikit-learn defines it.

namespace rung {

// auc and f1; or for a regression mae, rmse and r2.
std::vector<std::string> overall_metric_names(Task task);

// `outputs` has `width` probabilities or values for each row. `targets` has a class for each row
// with kClasses, and otherwise `width` values.
//
// With two classes the second is the positive one. With more, or with several targets, each counts
// the same. What is undefined, as is the AUC of rows of one class, is NaN.
std::map<std::string, double> overall_metrics(Task task, std::int64_t width,
                                              std::span<const float> outputs,
                                              std::span<const float> targets);

}  // namespace rung
