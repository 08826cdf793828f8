#pragma once

#include "deploy/members.h"

namespace rung::cli {

struct PredictionRequest {
  std::string input;
  std::string targets;  // May be empty.
  Json test;            // Unless null, what test_rows_of gave, in place of those two.
  std::string out;      // May be empty.
  std::vector<std::string> ids;
  std::string encoding;    // May be empty.
  std::string date_order;  // "dmy", "mdy" or empty.
  std::string device = "auto";
  bool members = false;  // Write each member's predictions too.
};

// Where the sweep's test rows are. Throws InputError if it has none, or its data has changed.
Json test_rows_of(const Catalog& catalog, const SweepFolder& folder,
                  const std::optional<Path>& workdir);

// The `encoding` of the sweep's training table; empty if it has none.
std::string table_encoding_of(const Catalog& catalog);

// Has rung-trainer do it, and returns its answer; see trainer/predict/predict.h.
Json write_predictions(const Members& members, const PredictionRequest& arguments);

}  // namespace rung::cli
