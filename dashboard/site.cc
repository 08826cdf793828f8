#include "dashboard/site.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/clock.h"
#include "base/errors.h"
#include "base/text.h"
#include "dashboard/answers.h"
#include "dashboard/page.h"
#include "dashboard/posted_command.h"
#include "dashboard/redaction.h"
#include "scheduler/requests/send.h"

namespace rung {
namespace {

constexpr int kDeepestSweep = 3;
constexpr int kLeadersShown = 4;

void find_sweeps(const Path& root, const Path& relative, int depth,
                 std::vector<std::string>& found) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (fs::is_regular_file(fs::symlink_status(root / relative / "catalog.db", unreadable))) {
    found.push_back(relative.empty() ? "." : relative.string());
    return;
  }
  if (depth == kDeepestSweep) return;
  for (const auto& entry : fs::directory_iterator(root / relative, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || !fs::is_directory(entry.symlink_status(unreadable))) continue;
    find_sweeps(root, relative / name, depth + 1, found);
  }
}

std::string query_text(const HttpRequest& request, const std::string& name) {
  const auto found = request.query.find(name);
  if (found == request.query.end()) throw InputError("the request lacks '{}'.", name);
  return found->second;
}

std::int64_t query_integer(const HttpRequest& request, const std::string& name) {
  if (const auto value = parse_number<std::int64_t>(query_text(request, name))) return *value;
  throw InputError("'{}' must be a whole number.", name);
}

Choice query_choice(const HttpRequest& request) {
  Choice choice;
  if (request.query.contains("where")) choice.where = query_text(request, "where");
  if (request.query.contains("trial")) choice.trial = query_integer(request, "trial");
  if (request.query.contains("epoch")) choice.epoch = query_integer(request, "epoch");
  return choice;
}

// The page learns from the headers which result it was given. Names need no escaping.
HttpResponse attachment(Download download) {
  return {.type = "application/octet-stream",
          .download = std::move(download.file),
          .headers = {
              {"Content-Disposition", fmt::format(R"(attachment; filename="{}")", download.name)},
              {"Rung-Trial", std::to_string(download.trial)},
              {"Rung-Epoch", std::to_string(download.epoch)}}};
}

}  // namespace

Site::Site(const Path& root, const Exporter& exporter, Access access)
    : root_(SweepFolder(root).root()), exporter_(exporter), access_(access) {
  if (!sweep_paths().empty()) return;
  throw InputError(
      "{} {}. Name the folder that `rung run` made, such as runs/NAME, or runs itself.",
      root_.string(), std::filesystem::exists(root_) ? "holds no sweep" : "does not exist");
}

std::vector<std::string> Site::sweep_paths() const {
  std::vector<std::string> paths;
  find_sweeps(root_, "", 0, paths);
  std::ranges::sort(paths);
  return paths;
}

std::string Site::sweeps_json() const {
  Json sweeps = Json::array();
  for (const std::string& path : sweep_paths()) {
    Json sweep;
    try {
      const OpenSweep opened(root_, path);
      const SweepResults results(opened, exporter_, faults_);
      sweep = SweepAnswers(opened, results).summary();
    } catch (const Error& error) {
      sweep["error"] = error.what();  // One damaged sweep must not hide the others.
    }
    sweep["path"] = path;
    sweeps.push_back(std::move(sweep));
  }
  return to_text(sweeps);
}

HttpResponse Site::respond(const HttpRequest& request) const {
  if (request.is_post) return steer(request);
  if (request.path == "/") return {.type = "text/html; charset=utf-8", .body = page_html("null")};
  if (request.path == "/api/sweeps") return {.body = sweeps_json()};
  if (request.path == "/api/ping") return {.body = "true"};
  if (request.path.starts_with("/api/")) return respond_about_sweep(request);
  throw InputError("there is no such page.");
}

std::string Site::sweep_in(const HttpRequest& request) const {
  std::string path = query_text(request, "sweep");
  if (std::ranges::count(sweep_paths(), path) == 0) throw InputError("there is no such sweep.");
  return path;
}

HttpResponse Site::steer(const HttpRequest& request) const {
  if (access_ == Access::kReadOnly)
    return {403, "text/plain; charset=utf-8", "This dashboard was started with --read-only.\n"};
  const SweepFolder folder(root_ / sweep_in(request));
  const SteeringCommand command =
      posted_command(request.path.substr(std::size("/api")), request.body);
  return {.body = to_text(to_json(send_command(folder, command)))};
}

HttpResponse Site::respond_about_sweep(const HttpRequest& request) const {
  const OpenSweep sweep(root_, sweep_in(request));
  const SweepResults results(sweep, exporter_, faults_);
  const auto answers = [&] { return SweepAnswers(sweep, results); };  // Parses the sweep file.
  const Choice choice = query_choice(request);
  const std::string question = request.path.substr(std::size("/api"));

  if (question == "status") {
    Json status = answers().status();
    status["can_steer"] = access_ == Access::kSteering;
    return {.body = to_text(status)};
  }
  if (question == "history") return {.body = answers().history()};
  if (question == "trial")
    return {.body = to_text(answers().trial(query_integer(request, "trial")))};
  if (question == "leaders") return {.body = to_text(results.leaders(choice, kLeadersShown))};
  if (question == "front") return {.body = to_text(results.front(choice))};
  if (question == "program" && choice.trial && choice.epoch) {
    return {.body = to_text(results.program(*choice.trial, *choice.epoch))};
  }
  if (question == "weights") return attachment(results.download(choice, Form::kWeights));
  if (question == "onnx") return attachment(results.download(choice, Form::kOnnx));
  if (question == "folder") return attachment(results.download(choice, Form::kFolder));
  throw InputError("there is no such page.");
}

std::string Site::report(Detail detail) const {
  std::vector<std::string> members;
  for (const std::string& path : sweep_paths()) {
    try {
      const OpenSweep sweep(root_, path);
      const SweepResults results(sweep, exporter_, faults_,
                                 SweepResults::Loading::kFromSweepFolder);
      members.push_back(fmt::format("{}:{}", to_text(path), SweepAnswers(sweep, results).all()));
    } catch (const Error&) {
      if (path == ".") throw;  // Among several, the list of sweeps says what is wrong with it.
    }
  }
  const std::string answers = fmt::format(R"({{"written":{},"sweeps":{},"about":{{{}}}}})",
                                          wall_seconds(), sweeps_json(), fmt::join(members, ","));
  if (detail == Detail::kWithLogs) return page_html(answers);
  Json redacted = Json::parse(answers);
  redact_report(redacted);
  return page_html(to_text(redacted));
}

}  // namespace rung
