#pragma once

#include <string>

#include "base/files.h"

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
  // Generates them, and stores them.
  static Credentials create(const Path& folder, Reach reach);
  void store(const Path& folder) const;
  // All but the key. Throws InputError if this host cannot read them.
  static Credentials load(const Path& folder);
  static void remove(const Path& folder);

  bool uses_tls() const { return !certificate.empty(); }
};

std::string random_token();
// Takes the same time wherever the two differ. An empty token accepts nothing.
bool token_accepts(std::string_view token, std::string_view offered);

bool is_certificate(std::string_view pem);

}  // namespace rung
