#include "weights/reshard/shard_files.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <map>

#include "base/errors.h"
#include "base/lists.h"

namespace rung::weights {
namespace {

namespace fs = std::filesystem;

std::string shard_name(std::size_t rank) {
  return fmt::format("mp_rank_{:02}_model_states.pt", rank);
}

// Relative to the folder, and sorted.
std::vector<std::string> names_matching(const Path& folder, std::string_view pattern) {
  return transformed(paths_matching(folder, pattern),
                     [&](const Path& path) { return path.lexically_relative(folder).string(); });
}

// Where the number starts in which sorted names first differ.
std::size_t start_of_difference(const std::vector<std::string>& names) {
  const std::string& first = names.front();
  std::size_t start = std::ranges::mismatch(first, names.back()).in1 - first.begin();
  while (start > 0 && std::isdigit(static_cast<unsigned char>(first[start - 1])) != 0) --start;
  return start;
}

std::size_t rank_of(const std::string& name, const std::vector<std::string>& names) {
  constexpr std::string_view kLead = "mp_rank_";
  const std::size_t lead = name.find(kLead);
  if (lead == name.npos && names.size() == 1) return 0;
  const std::size_t start = lead == name.npos ? start_of_difference(names) : lead + kLead.size();
  std::size_t rank = 0;
  if (std::from_chars(name.data() + start, name.data() + name.size(), rank).ec != std::errc()) {
    throw InputError("cannot tell a rank from the name {}; narrow --glob to the shards.", name);
  }
  return rank;
}

void move_file(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw_file_error("write", to, errno);
}

}  // namespace

std::vector<Path> find_shards(const Path& folder, std::string_view pattern) {
  if (!fs::is_directory(folder)) {
    throw InputError("{} is not a folder; name the one that holds the shards.", folder.string());
  }
  const std::vector<std::string> names = names_matching(folder, pattern);
  if (names.empty()) {
    throw InputError("no file in {} matches {}; name the folder of one step, or give --glob.",
                     folder.string(), pattern);
  }
  std::map<std::size_t, std::string> by_rank;
  for (const std::string& name : names) {
    const auto [holder, is_new] = by_rank.try_emplace(rank_of(name, names), name);
    if (!is_new) {
      throw InputError("{} and {} in {} are both rank {}; narrow --glob to one set of shards.",
                       holder->second, name, folder.string(), holder->first);
    }
  }
  std::vector<Path> shards;
  for (const auto& [rank, name] : by_rank) {
    if (rank != shards.size()) {
      throw InputError("the shard of rank {} is missing from {}, which has {}.", shards.size(),
                       folder.string(), name);
    }
    shards.push_back(folder / name);
  }
  return shards;
}

void check_shard_destination(const Path& folder, const Path& source, bool force) {
  if (folder.empty()) throw InputError("name a folder for the new shards.");
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) throw InputError("{} is a file; name a folder.", folder.string());
  if (fs::equivalent(folder, source)) {
    throw InputError("{} holds the shards being read; write to another folder.", folder.string());
  }
  if (!force && !names_matching(folder, kShardPattern).empty()) {
    throw InputError("{} already holds shards; add --force to replace them.", folder.string());
  }
}

StagedShards::StagedShards(const Path& folder, std::size_t count, Sync sync)
    : folder_(fs::absolute(folder.has_filename() ? folder : folder.parent_path())),
      folder_exists_(fs::exists(folder_)),
      staging_((folder_exists_ ? folder_ : folder_.parent_path()) /
               fmt::format(".draft-{}-shards", ::getpid())),
      count_(count),
      durable_(sync == Sync::kAlways || !names_matching(folder_, kShardPattern).empty()) {
  std::error_code error;
  fs::remove_all(staging_, error);
  fs::create_directories(staging_, error);
  if (error) throw_file_error("write", folder, error.value());
}

StagedShards::~StagedShards() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

Path StagedShards::draft(std::size_t rank) const { return staging_ / shard_name(rank); }

void StagedShards::commit() {
  const auto sync = [this](const Path& path) {
    if (durable_) sync_path(path);
  };
  for (std::size_t rank = 0; rank < count_; ++rank) sync(draft(rank));
  if (!folder_exists_) {
    sync(staging_);
    move_file(staging_, folder_);
    sync(folder_.parent_path());
    return;
  }
  // Rank 0 goes first and comes last, so a crash leaves no set that could be taken for whole.
  for (const std::string& name : names_matching(folder_, kShardPattern)) fs::remove(folder_ / name);
  for (std::size_t rank = count_; rank-- > 0;) move_file(draft(rank), folder_ / shard_name(rank));
  sync(folder_);
}

}  // namespace rung::weights
