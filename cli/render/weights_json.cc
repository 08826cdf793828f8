#include "cli/render/weights_json.h"

#include "base/json.h"

namespace rung::cli {
namespace {

Json mismatches_json(const weights::Mismatches& mismatches) {
  Json misshapen = Json::array();
  for (const auto& [key, found, expected] : mismatches.misshapen) {
    misshapen.push_back({{"key", key}, {"shape", found}, {"expected", expected}});
  }
  return {{"matches", mismatches.empty()},
          {"missing", mismatches.missing},
          {"unexpected", mismatches.unexpected},
          {"misshapen", misshapen}};
}

Json remedy_json(const weights::CheckReport::Remedy& remedy) {
  return {{"remove_wrappers", remedy.change.unwrap},
          {"strip", remedy.change.strip},
          {"add", remedy.change.add},
          {"remaining", mismatches_json(remedy.remaining)}};
}

}  // namespace

Json inspection_json(const weights::Inspection& found) {
  Json tensors = Json::array();
  for (const weights::Inspection::Entry& entry : found.entries) {
    tensors.push_back({{"key", entry.key},
                       {"shape", or_null(entry.shape)},
                       {"dtype", entry.dtype},
                       {"device", or_null(entry.device)},
                       {"tied_to", or_null(entry.tied_to)}});
  }
  return {{"format", found.format},         {"key", or_null(found.place)},
          {"candidates", found.candidates}, {"top_level", found.top_level},
          {"devices", found.devices},       {"foreign_classes", found.foreign_classes},
          {"parameters", found.parameters}, {"tensors", tensors}};
}

Json check_json(const weights::CheckReport& report) {
  Json result = mismatches_json(report.mismatches);
  result["prefix_change"] = report.remedy ? remedy_json(*report.remedy) : Json();
  return result;
}

}  // namespace rung::cli
