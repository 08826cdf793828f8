#include "dashboard/redaction.h"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr const char* kWithheld = "The message is not in this report; see `rung report --logs`.";
constexpr std::string_view kAroundPaths = " \t\n\"'=:,;()[]";

class Redactor {
 public:
  void redact(Json& report) {
    for (Json& sweep : report["sweeps"]) redact_status(sweep);
    for (Json& about : report["about"]) {
      redact_status(about["status"]);
      redact_history(about["history"]);
      redact_ranking(about["leaders"]);
      redact_ranking(about["front"]);
      for (Json& trial : about["trial"]) {
        trial.erase("logs");
        trial.erase("before_error");
        if (trial.contains("result")) redact_ranking(trial["result"]);
      }
    }
  }

 private:
  using Numbers = std::map<std::string, std::size_t>;

  static std::string alias(std::string_view kind, Numbers& numbers, const std::string& name) {
    return fmt::format("{}-{}", kind, numbers.try_emplace(name, numbers.size() + 1).first->second);
  }

  // The last name stays, since it is what tells one model or data set from another.
  std::string alias_of_path(Path path) {
    if (!path.has_filename()) path = path.parent_path();
    const char* home = std::getenv("HOME");
    const bool names_user = path.parent_path().filename() == "home" ||
                            (home != nullptr && path.filename() == Path(home).filename());
    if (names_user) return alias("folder", folders_, path);
    return alias("folder", folders_, path.parent_path()) / path.filename();
  }

  std::string without_paths(std::string text) {
    for (std::size_t start = 0; start < text.size();) {
      std::size_t end = std::min(text.find_first_of(kAroundPaths, start), text.size());
      const std::string word = text.substr(start, end - start);
      if (word.size() > 1 && word.starts_with('/')) {
        const std::string other = alias_of_path(word);
        text.replace(start, word.size(), other);
        end = start + other.size();
      }
      start = end + 1;
    }
    return text;
  }

  void redact_strings(Json& value) {
    if (value.is_structured()) {
      for (Json& part : value) redact_strings(part);
    } else if (value.is_string()) {
      value = hosts_.contains(value) ? alias("host", hosts_, value) : without_paths(value);
    }
  }

  void redact_json_text(Json& text) {
    Json value = Json::parse(text.get<std::string>());
    redact_strings(value);
    text = to_text(value);
  }

  void redact_status(Json& status) {
    if (status.contains("error")) return redact_strings(status["error"]);
    status["jobs"] = status["devices"] = Json::array();
    if (status["state"] == "failed") status["note"] = kWithheld;
    redact_strings(status["note"]);
    redact_strings(status["changes"]);
  }

  // A GPU may be named by its UUID, and a slice of one always is.
  std::string without_serial_numbers(const std::string& list) {
    std::vector<std::string> gpus = split_at(list, ',');
    for (std::string& gpu : gpus) {
      if (!gpu.empty() && !is_digits(gpu)) gpu = alias("gpu", gpus_, gpu);
    }
    return joined(gpus, ",");
  }

  void redact_history(Json& history) {
    for (Json& attempt : history["attempts"]) {
      const std::string slot = attempt["slot"];
      const std::size_t slash = std::min(slot.rfind('/'), slot.size());
      attempt["slot"] = alias("host", hosts_, slot.substr(0, slash)) + slot.substr(slash);
      attempt["error"] = "";
      attempt["gpus"] = without_serial_numbers(attempt["gpus"]);
    }
    for (Json& trial : history["trials"]) {
      if (trial["error"].is_string() && !trial["error"].get<std::string>().empty())
        trial["error"] = kWithheld;
      redact_json_text(trial["config"]);
      redact_json_text(trial["notes"]);
    }
  }

  void redact_ranking(Json& ranking) {
    redact_strings(ranking["why"]);
    redact_strings(ranking["notes"]);
    if (ranking.contains("offer") && ranking["offer"].contains("no_code"))
      redact_strings(ranking["offer"]["no_code"]);
  }

  Numbers hosts_;
  Numbers gpus_;
  Numbers folders_;
};

}  // namespace

void redact_report(Json& report) { Redactor().redact(report); }

}  // namespace rung
