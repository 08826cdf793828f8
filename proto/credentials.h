#pragma once

#include <string>

#include "base/secrets.h"

namespace rung {

// How a scheduler and its workers know each other. It travels through files in the sweep folder
// that only the owner can read, and never through a command line or a log.
struct Credentials {
  enum class Reach { kLoopback, kNetwork };

  std::string token;        // Admits a worker.
  std::string certificate;  // The only one that a worker trusts, as PEM. Empty without TLS.
  std::string key;          // The certificate's, as PEM.

  // The name in every certificate. Hosts' names are of no account, since trust is in the key.
  static constexpr const char* kServerName = "scheduler.rung.invalid";

  static Credentials generate(Reach reach);
  // All but the key, which no worker needs.
  void store(const Path& folder) const;
  // Throws InputError if this host cannot read them.
  static Credentials load(const Path& folder);
  static void remove(const Path& folder);

  bool uses_tls() const { return !certificate.empty(); }
};

// Whether it is a certificate that its own key has signed, as a damaged one is not.
bool is_certificate(std::string_view pem);
// SHA-256, in hexadecimal.
std::string digest_of(std::string_view text);

}  // namespace rung
