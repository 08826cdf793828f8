#pragma once

#include "cli/export/members.h"

namespace rung::cli {

struct PredictionRequest {
  std::string input;
  std::string targets;  // May be empty.
  std::string out;
  std::string device = "auto";
  bool members = false;  // Write each member's predictions too.
};

// Has rung-trainer do it, and returns its answer; see trainer/predict/predict.h.
Json write_predictions(const Members& members, const PredictionRequest& arguments);

}  // namespace rung::cli
