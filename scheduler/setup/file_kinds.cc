#include "scheduler/setup/file_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace rung {
namespace {

constexpr std::array kEndingsOfSource = {".py", ".sh", ".R",   ".jl", ".lua", ".js",  ".pyx",
                                         ".c",  ".cc", ".cpp", ".cu", ".h",   ".hpp", ".cuh"};
constexpr std::array kEndingsOfSettings = {".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin"};
constexpr std::array kEndingsOfSecrets = {".env", ".pem", ".p12", ".pfx"};
constexpr std::array kWordsForSecrets = {"secret",      "secrets",  "credential", "creds",
                                         "credentials", "password", "passwords"};
// In the name of a module, these more often mean something else.
constexpr std::array kWordsForKeys = {"key", "keys", "apikey", "token", "auth", "rsa", "ed25519"};

bool ends_in_one_of(const auto& endings, const Path& file) {
  return std::ranges::count(endings, file.extension().string()) > 0;
}

bool has_one_of(const auto& words, const Path& name) {
  std::string spaced = ' ' + lower_case(name.string()) + ' ';
  std::ranges::replace_if(spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return std::ranges::any_of(words, [&](const char* word) {
    return spaced.find(fmt::format(" {} ", word)) != std::string::npos;
  });
}

bool is_for_owner_only(const Path& path) {
  using std::filesystem::perms;
  std::error_code gone;
  return (status(path, gone).permissions() & (perms::group_read | perms::others_read)) ==
         perms::none;
}

}  // namespace

bool is_source_file(const Path& file) { return ends_in_one_of(kEndingsOfSource, file); }

bool is_settings_file(const Path& file) { return ends_in_one_of(kEndingsOfSettings, file); }

bool looks_private(const Path& workdir, const Path& name) {
  const auto is_hidden = [](const Path& part) { return part.native().starts_with('.'); };
  if (std::ranges::any_of(name, is_hidden) || has_one_of(kWordsForSecrets, name)) return true;
  if (is_source_file(name)) return false;
  const Path path = workdir / name;
  return ends_in_one_of(kEndingsOfSecrets, name) || has_one_of(kWordsForKeys, name) ||
         (is_for_owner_only(path) && !is_for_owner_only(path.parent_path()));
}

}  // namespace rung
