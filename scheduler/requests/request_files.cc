#include "scheduler/requests/request_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/yaml/document.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr const char* kRequestSuffix = ".request";
constexpr std::uint64_t kLongestRequest = 1 << 20;

Path requests_in(const SweepFolder& folder) { return folder.runtime() / "requests"; }
Path answer_to(Path request) { return request.replace_extension(".answer"); }

// Files are compared, and not the user's id, which some file systems map to another.
bool is_owners(const Path& file, const SweepFolder& folder) {
  struct stat own{};
  struct stat catalog{};
  return ::lstat(file.c_str(), &own) == 0 && ::stat(folder.catalog().c_str(), &catalog) == 0 &&
         own.st_uid == catalog.st_uid;
}

Json json_of(const StopTrials& command) { return {{"stop", command.trials}}; }
Json json_of(const ExcludeTrials& command) {
  return {{"exclude", command.trials}, {"undo", command.undo}};
}
Json json_of(const AddTrial& command) {
  return {{"add", command.values}, {"from", or_null(command.from)}};
}
Json json_of(const ChangeSettings& command) { return {{"set", command.assignments}}; }
Json json_of(DrawNoMore /*command*/) { return {{"drain", true}}; }
Json json_of(StopRun command) { return {{"stop_run", command.started}}; }

SteeringCommand command_in(const Path& request) {
  const Json json = parse_json(read_file(request, kLongestRequest), "the request");
  try {
    if (json.contains("stop")) return StopTrials{json.at("stop")};
    if (json.contains("exclude")) return ExcludeTrials{json.at("exclude"), json.at("undo")};
    if (json.contains("set")) return ChangeSettings{json.at("set")};
    if (json.contains("drain")) return DrawNoMore();
    if (json.contains("stop_run")) return StopRun{json.at("stop_run")};
    AddTrial add;
    add.values = json.at("add");
    if (!json.at("from").is_null()) add.from = json.at("from").get<TrialId>();
    return add;
  } catch (const Json::exception&) {
    throw InputError("the sweep's rung does not know this request; use the same version.");
  }
}

}  // namespace

PostedRequest::PostedRequest(const SweepFolder& folder, const SteeringCommand& command)
    // Its name begins with the time, so that requests are served in order.
    : request_(requests_in(folder) / fmt::format("{:.0f}-{:.16}{}", 1e6 * wall_seconds(),
                                                 random_token(), kRequestSuffix)) {
  const auto refuse = [&] {
    throw Error("{} is another user's sweep, and only they can change it.", folder.root().string());
  };
  const Json json = std::visit([](const auto& each) { return json_of(each); }, command);
  try {
    // First beside the catalog, so that another user leaves no folder that the owner cannot use.
    const auto scratch = temporary_folder(folder.root() / ".rung-XXXXXX");
    if (!is_owners(*scratch, folder)) refuse();
    Disk().make_folder(requests_in(folder));
    write_file(*scratch / "request", to_text(json));
    Disk().rename(*scratch / "request", request_);
  } catch (const Error&) {
    struct stat catalog{};
    if (::stat(folder.catalog().c_str(), &catalog) == 0 && catalog.st_uid != ::geteuid()) refuse();
    throw;
  }
}

void PostedRequest::remove_files() const {
  std::error_code ignored;
  for (const Path& file : {request_, answer_to(request_)}) std::filesystem::remove(file, ignored);
}

std::optional<ChangeRecord> PostedRequest::answer() const {
  // NFS remembers that a name was absent, but lists a folder afresh.
  if (std::ranges::count(list_folder(request_.parent_path()), answer_to(request_)) == 0)
    return std::nullopt;
  const Json json = parse_json(read_file(answer_to(request_)), "the sweep's answer");
  if (json.contains("error")) throw InputError(json.at("error").get<std::string>());
  return ChangeRecord{request_.stem(), json.at("time"), json.at("text"), json.at("trials")};
}

void serve_requests(const SweepFolder& folder, CatalogWriter& catalog,
                    const RequestHandler& handler) {
  std::error_code unreadable;
  const std::filesystem::directory_iterator entries(requests_in(folder), unreadable);
  for (const Path& file : std::set<Path>(begin(entries), end(entries))) {
    if (file.extension() != kRequestSuffix || !is_owners(file, folder)) continue;
    Json answer;
    try {
      const SteeringRequest request{file.stem(), command_in(file)};
      answer = to_json(handler.apply(request));
      if (std::holds_alternative<ChangeSettings>(request.command)) {
        write_file_atomically(folder.sweep_file(), to_yaml(catalog.sweep_file()));
        catalog.on_sweep_file_rewritten();
      }
    } catch (const InputError& error) {
      answer = {{"error", error.what()}};
    }
    handler.commit();
    write_file_atomically(answer_to(file), to_text(answer));
    std::filesystem::remove(file, unreadable);
  }
}

}  // namespace rung
