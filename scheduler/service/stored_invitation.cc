#include "scheduler/service/stored_invitation.h"

#include <sys/stat.h>

#include "base/errors.h"
#include "base/json.h"

namespace rung {
namespace {

Path invitation_file_of(const SweepFolder& folder) { return folder.runtime() / "invitation.json"; }

Path secrets_file_for(const std::string& certificate) {
  const std::optional<Path> state = user_state_folder();
  if (!state) {
    throw InputError(
        "an invitation's key is kept in your home folder, and HOME is not set; set it, or "
        "XDG_STATE_HOME.");
  }
  return *state / "invitations" / (digest_of(certificate) + ".json");
}

}  // namespace

std::optional<StoredInvitation> StoredInvitation::load(const SweepFolder& folder) {
  Path file = invitation_file_of(folder);
  if (!std::filesystem::exists(file)) return std::nullopt;
  try {
    Json json = Json::parse(read_file(file));
    StoredInvitation standing{.listen = Endpoint::parse(json.at("listen").get<std::string>()),
                              .address = Endpoint::parse(json.at("address").get<std::string>()),
                              .credentials = {.certificate = json.at("certificate")}};
    file = secrets_file_for(standing.credentials.certificate);
    if (std::filesystem::exists(file)) json.update(Json::parse(read_file(file)));
    standing.credentials.token = json.value("token", "");
    standing.credentials.key = json.value("key", "");
    return standing;
  } catch (const Json::exception&) {
    throw InputError("{} is damaged; delete it, and invite the workers again with --invite.",
                     file.string());
  }
}

void StoredInvitation::store(const SweepFolder& folder) const {
  const Path secrets = secrets_file_for(credentials.certificate);
  make_private_folder(secrets.parent_path());
  write_file_atomically(secrets, to_text({{"token", credentials.token}, {"key", credentials.key}}),
                        S_IRUSR | S_IWUSR);
  const Json json = {{"listen", listen.text()},
                     {"address", address.text()},
                     {"certificate", credentials.certificate}};
  write_file_atomically(invitation_file_of(folder), to_text(json, 2) + '\n', S_IRUSR | S_IWUSR);
}

}  // namespace rung
