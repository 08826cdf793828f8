#include "dashboard/site.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "dashboard/answers.h"
#include "dashboard/page.h"

namespace rung {
namespace {

constexpr int kDeepestSweep = 3;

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
  const std::string text = query_text(request, name);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0') throw InputError("'{}' must be a whole number.", name);
  return value;
}

}  // namespace

Site::Site(const Path& root) : root_(SweepFolder(root).root()) {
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
      sweep = SweepAnswers(root_ / path).summary();
    } catch (const Error& error) {
      sweep["error"] = error.what();  // One damaged sweep must not hide the others.
    }
    sweep["path"] = path;
    sweeps.push_back(std::move(sweep));
  }
  return to_text(sweeps);
}

HttpResponse Site::respond(const HttpRequest& request) const {
  if (request.path == "/") return {.type = "text/html; charset=utf-8", .body = page_html("null")};
  if (request.path == "/api/sweeps") return {.body = sweeps_json()};
  const auto sweep = [&] {
    const std::string path = query_text(request, "sweep");
    if (std::ranges::count(sweep_paths(), path) == 0) throw InputError("there is no such sweep.");
    return SweepAnswers(root_ / path);
  };
  if (request.path == "/api/status") return {.body = to_text(sweep().status())};
  if (request.path == "/api/history") return {.body = sweep().history()};
  if (request.path == "/api/trial") {
    return {.body = to_text(sweep().trial(query_integer(request, "trial")))};
  }
  if (request.path == "/api/weights") {
    return {.type = "application/octet-stream",
            .download =
                sweep().weights(query_integer(request, "trial"), query_integer(request, "epoch"))};
  }
  throw InputError("there is no such page.");
}

std::string Site::report() const {
  std::vector<std::string> members;
  for (const std::string& path : sweep_paths()) {
    try {
      members.push_back(fmt::format("{}:{}", to_text(path), SweepAnswers(root_ / path).all()));
    } catch (const Error&) {
      if (path == ".") throw;  // Among several, the list of sweeps says what is wrong with it.
    }
  }
  return page_html(
      fmt::format(R"({{"sweeps":{},"about":{{{}}}}})", sweeps_json(), fmt::join(members, ",")));
}

}  // namespace rung
