#include "scheduler/launch/job_claim.h"

#include <unistd.h>

#include "base/secrets.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr std::string_view kJobNamePrefix = "rung-";
constexpr std::size_t kJobNameSize = kJobNamePrefix.size() + 16;

// Holds the jobs' name and, on a second line, the folder that they were submitted from.
Path claim_file_of(const SweepFolder& folder, const std::string& system) {
  return folder.runtime() / (system + "-jobs");
}

struct Claim {
  std::string name;
  Path root;
};

std::optional<Claim> read_claim(const Path& file) {
  if (::access(file.c_str(), R_OK) != 0) return std::nullopt;
  const std::string text = read_file(file);
  // Anything but one of our names might match jobs that are not ours.
  const bool valid =
      text.starts_with(kJobNamePrefix) && text.find('\n') == kJobNameSize &&
      text.find_first_not_of("0123456789abcdef", kJobNamePrefix.size()) == kJobNameSize;
  if (!valid) return std::nullopt;
  return Claim{text.substr(0, kJobNameSize), text.substr(kJobNameSize + 1)};
}

}  // namespace

std::optional<std::string> JobClaim::inherited_name() const {
  const std::optional<Claim> claim = read_claim(claim_file_of(folder_, system_));
  if (!claim) return std::nullopt;
  std::error_code gone;
  if (!std::filesystem::equivalent(claim->root, folder_.root(), gone)) {
    const auto original = read_claim(claim_file_of(SweepFolder(claim->root), system_));
    // A folder that we may not look into, such as another user's, is still there.
    if (gone == std::errc::permission_denied || (original && original->name == claim->name)) {
      return std::nullopt;
    }
  }
  return claim->name;
}

std::string JobClaim::new_name() {
  return (std::string(kJobNamePrefix) + random_token()).substr(0, kJobNameSize);
}

void JobClaim::store(const std::string& name) const {
  write_file_atomically(claim_file_of(folder_, system_), name + '\n' + folder_.root().string());
}

void JobClaim::remove() const { Disk().remove(claim_file_of(folder_, system_)); }

}  // namespace rung
