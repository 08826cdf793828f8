#include "base/errors.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/command.h"
#include "scheduler/launch/invitation_request.h"
#include "scheduler/service/stored_invitation.h"
#include "storage/catalog/catalog.h"

namespace rung::cli {
namespace {

struct RevokeArguments {
  std::string dir;
  std::optional<std::string> replacement;
};

int revoke_invitation(const RevokeArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);  // Says so if it is no sweep.
  std::optional<StoredInvitation> standing = StoredInvitation::load(folder);
  if (!arguments.replacement && InvitationRequest::remove(folder) && !standing) {
    fmt::print("No invitation had been written yet, and now none will be.\n");
    return kSuccess;
  }
  if (!standing) {
    throw InputError("the sweep in {} has invited nobody; `rung resume --invite FILE` would.",
                     folder.root().string());
  }
  if (!standing->has_key()) {
    throw InputError(
        "the invitation of {} was made by another user, or with another home folder; revoke it "
        "from there.",
        folder.root().string());
  }
  if (arguments.replacement) Invitation::require_room(*arguments.replacement);
  standing->credentials.token = arguments.replacement ? random_token() : "";
  standing->store(folder);
  fmt::print(
      "The invitation is revoked. Workers that hold it are sent away, at no cost to any trial.\n");
  if (!arguments.replacement) return kSuccess;
  standing->for_workers().save(*arguments.replacement);
  fmt::print("The new one is {}.\n", printable(*arguments.replacement));
  return kSuccess;
}

void define_revoke(Command& command) {
  auto& arguments = command.make_options<RevokeArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--invite", "OUT", arguments.replacement, "Write a new invitation in its place");
  command.action([&arguments] { return revoke_invitation(arguments); });
}

const CommandEntry kRevokeEntry{Section::kRun, "revoke", "Withdraw a sweep's invitation to workers",
                                &define_revoke};

}  // namespace
}  // namespace rung::cli
