#include "trainer/predict/manifest.h"

#include "base/field.h"

namespace rung {
namespace {

constexpr int kManifestVersion = 1;

}  // namespace

Json EnsembleManifest::to_json() const {
  Json json;
  json["version"] = kManifestVersion;
  json["preprocessing"] = preprocessing.to_json();
  for (const Member& member : members) {
    json["members"].push_back(
        {{"trial", member.trial}, {"model", member.model}, {"weights", member.weights.string()}});
  }
  return json;
}

EnsembleManifest EnsembleManifest::from_json(const Json& json, const Path& folder) {
  const Field root(json);
  root.at("version").integer(1, kManifestVersion);
  EnsembleManifest manifest{Preprocessing::from_json(root.at("preprocessing").json())};
  for (const Field& member : root.at("members").elements()) {
    manifest.members.push_back({.trial = member.at("trial").integer(0),
                                .model = member.at("model").json(),
                                .weights = folder / member.at("weights").text()});
  }
  if (manifest.members.empty()) root.at("members").expected("a list of one or more");
  return manifest;
}

EnsembleManifest EnsembleManifest::load(const Path& folder) {
  const Path file = folder / kFileName;
  if (std::error_code ignored; !exists(file, ignored)) {
    throw InputError("{} holds no {}; make such a folder with: rung predict SWEEP --export FOLDER",
                     folder.string(), kFileName);
  }
  try {
    return from_json(parse_json(read_file(file), file.string()), folder);
  } catch (const FieldError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
}

}  // namespace rung
