#include "scheduler/service/published_address.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/machine.h"
#include "base/secrets.h"

namespace rung {
namespace {

Path address_file_of(const SweepFolder& folder) { return folder.runtime() / "address"; }

// Empty if the user has no home.
Path notes_folder() {
  const std::optional<Path> state = user_state_folder();
  return state ? *state / "listening" : Path();
}

std::vector<Path> places_to_look() {
  std::vector<Path> places = {"."};
  for (const Path& parent : {Path("runs"), notes_folder()}) {
    std::error_code absent;
    const std::filesystem::directory_iterator entries(parent, absent);
    places.insert(places.end(), begin(entries), end(entries));
  }
  return places;
}

}  // namespace

PublishedAddress::PublishedAddress(const SweepFolder& folder, const Endpoint& address)
    : address_file_(address_file_of(folder)) {
  write_file_atomically(address_file_, address.text(), S_IRUSR | S_IWUSR);
  const Path notes = notes_folder();
  if (notes.empty()) return;
  note_ = notes / fmt::format("{}-{}", host_name(), address.port);
  std::error_code ignored;  // Without the note, workers need --dir, and are told so.
  std::filesystem::create_directories(notes, ignored);
  std::filesystem::remove(note_, ignored);
  std::filesystem::create_directory_symlink(folder.root(), note_, ignored);
}

PublishedAddress::~PublishedAddress() {
  std::error_code ignored;
  std::filesystem::remove(note_, ignored);
  std::filesystem::remove(address_file_, ignored);
}

SweepFolder find_sweep_listening_on(const Endpoint& address) {
  struct Match {
    bool same_host;
    std::filesystem::file_time_type listed;
    Path root;

    auto operator<=>(const Match&) const = default;
  };
  std::vector<Match> matches;
  for (const Path& place : places_to_look()) {
    std::error_code absent;
    const Path root = std::filesystem::canonical(place, absent);
    if (absent) continue;
    const Path file = address_file_of(SweepFolder(root));
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0 || status.st_uid != ::geteuid()) continue;
    const Endpoint listed = Endpoint::parse(read_file(file));
    if (listed.port != address.port) continue;
    matches.push_back(
        {listed.host == address.host, std::filesystem::last_write_time(file, absent), root});
  }
  if (matches.empty()) {
    throw InputError(
        "this host does not see the folder of a sweep that listens on port {}. If the sweep is "
        "running, and its folder is shared with this host, name the folder with --dir.",
        address.port);
  }
  // A host has many names, and a killed scheduler leaves its listing. A wrong guess is safe: the
  // scheduler will not match the folder's certificate.
  return SweepFolder(std::ranges::max(matches).root);
}

}  // namespace rung
