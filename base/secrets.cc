#include "base/secrets.h"

#include <fmt/ranges.h>

#include <array>
#include <random>

#include "base/machine.h"

namespace rung {

std::string random_token() {
  std::random_device source("/dev/urandom");
  std::array<std::uint32_t, 8> words{};
  for (std::uint32_t& word : words) word = source();
  return fmt::format("{:08x}", fmt::join(words, ""));
}

bool token_accepts(std::string_view token, std::string_view offered) {
  if (token.empty() || offered.size() != token.size()) return false;
  volatile int difference = 0;  // So that the compiler cannot stop at the first.
  for (std::size_t i = 0; i < token.size(); ++i) difference = difference | (token[i] ^ offered[i]);
  return difference == 0;
}

void make_private_folder(const Path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw_file_error("create", folder, error.value());
  std::error_code has_no_modes;  // Then neither has any file on that disk.
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  has_no_modes);
}

std::optional<Path> user_state_folder() {
  const Path state = environment_variable("XDG_STATE_HOME"), home = environment_variable("HOME");
  if (state.is_absolute()) return state / "rung";
  if (home.is_absolute()) return home / ".local/state/rung";
  return std::nullopt;
}

}  // namespace rung
