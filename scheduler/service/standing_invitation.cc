#include "scheduler/service/standing_invitation.h"

#include <sys/stat.h>

#include "base/errors.h"
#include "base/json.h"

namespace rung {
namespace {

Path invitation_file_of(const SweepFolder& folder) { return folder.runtime() / "invitation.json"; }

}  // namespace

std::optional<StandingInvitation> StandingInvitation::load(const SweepFolder& folder) {
  const Path file = invitation_file_of(folder);
  if (!std::filesystem::exists(file)) return std::nullopt;
  try {
    const Json json = Json::parse(read_file(file));
    return StandingInvitation{
        .listen = Endpoint::parse(json.at("listen").get<std::string>()),
        .address = Endpoint::parse(json.at("address").get<std::string>()),
        .credentials = {json.at("token"), json.at("certificate"), json.at("key")}};
  } catch (const Json::exception&) {
    throw InputError("{} is damaged; delete it, and invite the workers again with --invite.",
                     file.string());
  }
}

void StandingInvitation::store(const SweepFolder& folder) const {
  const Json json = {{"listen", listen.text()},
                     {"address", address.text()},
                     {"token", credentials.token},
                     {"certificate", credentials.certificate},
                     {"key", credentials.key}};
  write_file_atomically(invitation_file_of(folder), to_text(json, 2) + '\n', S_IRUSR | S_IWUSR);
}

}  // namespace rung
