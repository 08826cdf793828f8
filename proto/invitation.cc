#include "proto/invitation.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/errors.h"
#include "base/field.h"
#include "base/text.h"

namespace rung {
namespace {

// The first key. The code snapshot knows it too, and leaves such files out.
constexpr const char* kMark = "rung_invitation";
constexpr std::uint64_t kLargestInvitation = 1 << 16;

std::string checksum_of(const std::string& address, const Invitation& invitation) {
  return digest_of(fmt::format("{} {} {}", address, invitation.token, invitation.certificate));
}

}  // namespace

std::string Invitation::text() const {
  const Json json = {{kMark, 1},
                     {"address", address.text()},
                     {"token", token},
                     {"certificate", certificate},
                     {"checksum", checksum_of(address.text(), *this)}};
  return to_text(json, 2) + '\n';
}

Invitation Invitation::load(const Path& file) {
  // A parser's own message would quote the text, and with it perhaps the token.
  const Json json = Json::parse(decode_text(read_file(file, kLargestInvitation)), nullptr, false);
  const auto text_of = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  Invitation invitation{.token = text_of("token"), .certificate = text_of("certificate")};
  const bool is_whole =
      json.contains(kMark) && !text_of("address").empty() && !invitation.token.empty() &&
      std::ranges::all_of(invitation.token,
                          [](unsigned char c) { return std::isxdigit(c) != 0; }) &&
      is_certificate(invitation.certificate);
  if (!is_whole) {
    throw InputError(
        "{} is not an invitation, or is damaged; copy the file that `rung run --invite` wrote.",
        file.string());
  }
  // A worker would wait for ever at a wrong address, as it does for a sweep to be resumed.
  if (text_of("checksum") != checksum_of(text_of("address"), invitation)) {
    throw InputError(
        "{} is damaged or was edited; copy the file that `rung run --invite` wrote. To reach the "
        "scheduler at another address, add --connect HOST:PORT.",
        file.string());
  }
  try {
    invitation.address = Endpoint::parse(text_of("address"));
  } catch (const InputError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
  return invitation;
}

void Invitation::require_room(const Path& file) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(fs::absolute(file).parent_path())) {
    throw InputError("--invite {}: there is no folder {}.", file.string(),
                     fs::absolute(file).parent_path().string());
  }
  if (!fs::exists(file) || (fs::is_regular_file(file) && fs::is_empty(file))) return;
  if (fs::is_regular_file(file) && fs::file_size(file) <= kLargestInvitation &&
      read_file(file).find(kMark) != std::string::npos) {
    return;
  }
  throw InputError("--invite {} exists and is no invitation; name a new file to write.",
                   file.string());
}

void Invitation::save(const Path& file) const {
  require_room(file);
  write_file_atomically(file, text(), S_IRUSR | S_IWUSR);
}

}  // namespace rung
