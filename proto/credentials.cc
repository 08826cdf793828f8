#include "proto/credentials.h"

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <array>

#include "base/errors.h"

namespace rung {
namespace {

constexpr const char* kTokenFile = "token";
constexpr int kOwnerOnly = 0600;

}  // namespace

Credentials Credentials::create(const Path& folder) {
  std::array<unsigned char, 32> bytes{};
  if (::RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("cannot draw a random token");
  Credentials credentials{fmt::format("{:02x}", fmt::join(bytes, ""))};
  write_file_atomically(folder / kTokenFile, credentials.token, kOwnerOnly);
  return credentials;
}

Credentials Credentials::load(const Path& folder) {
  std::string token = read_file(folder / kTokenFile, 1024);
  std::erase_if(token, [](unsigned char c) { return std::isgraph(c) == 0; });
  return {token};
}

void Credentials::remove(const Path& folder) {
  std::error_code ignored;
  std::filesystem::remove(folder / kTokenFile, ignored);
}

bool Credentials::accepts(std::string_view offered) const {
  return offered.size() == token.size() &&
         ::CRYPTO_memcmp(offered.data(), token.data(), token.size()) == 0;
}

}  // namespace rung
