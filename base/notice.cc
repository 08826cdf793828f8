#include "base/notice.h"

#include <array>
#include <cstdio>

#include "base/json.h"
#include "base/text.h"

namespace rung {
namespace {

bool notices_are_json = false;

Json json_of(const Notice& notice) {
  constexpr std::array kNames = {"note",         "progress",    "created",  "started",
                                 "trial_failed", "trial_ended", "stopping", "error"};
  Json json = {{"type", kNames.at(static_cast<int>(notice.kind))},
               {"text", printable(notice.text)}};
  if (notice.kind == Notice::Kind::kCreated) json["folder"] = notice.folder;
  if (notice.kind == Notice::Kind::kTrialEnded) json["trial"] = notice.trial;
  if (notice.kind == Notice::Kind::kTrialFailed)
    json.update({{"trial", notice.trial}, {"error", printable(notice.error)}});
  return json;
}

}  // namespace

void write_notices_as_json() { notices_are_json = true; }
bool are_notices_json() { return notices_are_json; }

void announce(const Notice& notice) {
  if (!notices_are_json && notice.text.empty()) return;
  const std::string line = notices_are_json ? to_text(json_of(notice)) : printable(notice.text);
  std::fputs((line + '\n').c_str(), stderr);
}

}  // namespace rung
