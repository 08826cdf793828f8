#pragma once

#include "proto/invitation.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// The scheduler's side of the user's invitation. It is kept from run to run, so that the same file
// goes on admitting the same workers. Sweep folders get copied and shared, so the token and the key
// lie among the user's state files, under a name that the folder's certificate gives.
struct StoredInvitation {
  Endpoint listen;          // With the port that it got.
  Endpoint address;         // Where workers are told to connect.
  Credentials credentials;  // The token is empty once it has been revoked.

  // Nothing if the sweep has never invited anybody. Throws InputError if it cannot be read.
  static std::optional<StoredInvitation> load(const SweepFolder& folder);
  // Durable on return.
  void store(const SweepFolder& folder) const;

  // False in a folder that has come from another user, or from a host with another home.
  bool has_key() const { return !credentials.key.empty(); }
  bool is_revoked() const { return credentials.token.empty(); }
  Invitation for_workers() const { return {address, credentials.token, credentials.certificate}; }
};

}  // namespace rung
