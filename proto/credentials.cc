#include "proto/credentials.h"

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "base/errors.h"

namespace rung {
namespace {

constexpr const char* kTokenFile = "token";
constexpr const char* kCertificateFile = "certificate.pem";
constexpr int kOwnerOnly = 0600;
constexpr std::uint64_t kLargestCredential = 1 << 16;

// gRPC's threads may outlive main(), and OpenSSL's clean-up at exit would free what they still use.
// Only OpenSSL's first call can switch it off.
[[maybe_unused]] const int kHasNoCleanUp = ::OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

void require_openssl(bool ok) {
  if (ok) return;
  const char* reason = ::ERR_reason_error_string(::ERR_get_error());
  throw Error("OpenSSL cannot make the sweep's credentials: {}",
              reason == nullptr ? "no reason given" : reason);
}

template <typename Object, typename Free>
std::unique_ptr<Object, Free> owned(Object* object, Free free) {
  require_openssl(object != nullptr);
  return {object, free};
}

template <typename Write>
std::string pem_text(const Write& write) {
  const auto memory = owned(::BIO_new(::BIO_s_mem()), &::BIO_free);
  require_openssl(write(memory.get()) == 1);
  char* text = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &text));
  return {text, size};
}

void add_certificate(Credentials& credentials) {
  const auto key = owned(::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), &::EVP_PKEY_free);
  const auto certificate = owned(::X509_new(), &::X509_free);
  const auto name = owned(::X509_NAME_new(), &::X509_NAME_free);
  const std::string host = fmt::format("DNS:{}", Credentials::kServerName);
  const auto hosts =
      owned(::X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, host.c_str()),
            &::X509_EXTENSION_free);
  X509* const x509 = certificate.get();
  const auto* common_name = reinterpret_cast<const unsigned char*>("rung");
  for (const int result : {
           ::X509_set_version(x509, X509_VERSION_3),
           ::ASN1_INTEGER_set(::X509_get_serialNumber(x509), 1),
           // It lasts as long as its file does, so no host's clock can be wrong enough to matter.
           ::ASN1_TIME_set_string_X509(::X509_getm_notBefore(x509), "19700101000000Z"),
           ::ASN1_TIME_set_string_X509(::X509_getm_notAfter(x509), "99991231235959Z"),
           ::X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC, common_name, -1, -1, 0),
           ::X509_set_subject_name(x509, name.get()),
           ::X509_set_issuer_name(x509, name.get()),
           ::X509_add_ext(x509, hosts.get(), -1),
           ::X509_set_pubkey(x509, key.get()),
           ::X509_sign(x509, key.get(), ::EVP_sha256()),
       }) {
    require_openssl(result > 0);
  }
  credentials.certificate = pem_text([&](BIO* out) { return ::PEM_write_bio_X509(out, x509); });
  credentials.key = pem_text([&](BIO* out) {
    return ::PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace

Credentials Credentials::generate(Reach reach) {
  Credentials credentials{.token = random_token()};
  if (reach == Reach::kNetwork) add_certificate(credentials);
  return credentials;
}

void Credentials::store(const Path& folder) const {
  remove(folder);
  if (uses_tls()) write_file_atomically(folder / kCertificateFile, certificate, kOwnerOnly);
  // Last, so that whoever finds a token finds the certificate that goes with it.
  write_file_atomically(folder / kTokenFile, token, kOwnerOnly);
}

Credentials Credentials::load(const Path& folder) {
  Credentials credentials{.token = read_file(folder / kTokenFile, kLargestCredential)};
  std::erase_if(credentials.token, [](unsigned char c) { return std::isgraph(c) == 0; });
  if (std::filesystem::exists(folder / kCertificateFile)) {
    credentials.certificate = read_file(folder / kCertificateFile, kLargestCredential);
  }
  return credentials;
}

void Credentials::remove(const Path& folder) {
  std::error_code ignored;
  std::filesystem::remove(folder / kTokenFile, ignored);
  std::filesystem::remove(folder / kCertificateFile, ignored);
}

bool is_certificate(std::string_view pem) {
  if (pem.empty()) return false;
  const auto text = owned(::BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), &::BIO_free);
  X509* const certificate = ::PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr);
  const bool is_one =
      certificate != nullptr && ::X509_verify(certificate, ::X509_get0_pubkey(certificate)) == 1;
  ::X509_free(certificate);
  return is_one;
}

std::string digest_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace rung
