#include "scheduler/launch/invitation_request.h"

#include "base/errors.h"
#include "base/json.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

Path request_file_of(const SweepFolder& folder) {
  return folder.runtime() / "invitation-request.json";
}

}  // namespace

void InvitationRequest::store(const SweepFolder& folder, const WorkerSupply& supply) {
  if (!supply.invitation_file || !supply.listen) return;
  Json json = {{"file", std::filesystem::absolute(*supply.invitation_file).string()},
               {"listen", supply.listen->text()}};
  if (supply.advertise) json["advertise"] = supply.advertise->text();
  Disk().make_folder(folder.runtime());
  write_file_atomically(request_file_of(folder), to_text(json, 2) + '\n');
}

std::optional<InvitationRequest> InvitationRequest::load(const SweepFolder& folder) {
  const Path file = request_file_of(folder);
  if (!std::filesystem::exists(file)) return std::nullopt;
  try {
    const Json json = Json::parse(read_file(file));
    InvitationRequest request{.file = json.at("file"), .listen = json.at("listen")};
    if (json.contains("advertise")) request.advertise = json.at("advertise").get<std::string>();
    return request;
  } catch (const Json::exception&) {
    throw InputError("{} is damaged; delete it, and give --invite again.", file.string());
  }
}

bool InvitationRequest::remove(const SweepFolder& folder) {
  return std::filesystem::remove(request_file_of(folder));
}

}  // namespace rung
