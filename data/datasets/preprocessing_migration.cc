#include "data/datasets/preprocessing_migration.h"

namespace rung {

Json migrated_preprocessing(Json file) {
  if (!file.contains("mean")) return file;
  if (file["fill"].is_null()) file["fill"] = Json(file["mean"]);
  const std::size_t columns = file["fill"].size();
  if (columns == 0 || !file["edges"].is_null()) return file;
  // A table of version 1 has only columns of numbers, and no statistics if they are not scaled.
  if (file["mean"] == Json::array()) file["mean"] = std::vector(columns, 0.0);
  if (file["std"] == Json::array()) file["std"] = std::vector(columns, 1.0);
  for (const char* key : {"categories", "dates", "edges"}) file[key] = Json::object();
  file.update({{"flagged", Json::array()}, {"clip", 0}});
  return file;
}

}  // namespace rung
