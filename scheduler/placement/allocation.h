#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What workers have, and what a group of ranks is given. Memory is in bytes, and a GPU is referred
// to by its place in its host's list.

namespace rung {

using WorkerId = std::uint64_t;
using GroupId = std::uint64_t;

// Whose MPS daemon a GPU has. The clients of a private one see that GPU alone.
enum class Mps { kNone, kPrivate, kSite };

struct Host {
  struct Gpu {
    std::string name;
    std::string model;
    std::int64_t memory = 0;  // 0 if it is not known.
    bool is_exclusive = false;
    bool is_slice = false;
  };

  std::string name;
  int cpus = 0;
  std::int64_t memory = 0;  // 0 if it is not known.
  std::vector<Gpu> gpus;
  bool may_span = true;  // Its ranks may form a group with another host's.
};

// What one rank is given.
struct Seat {
  int number = 0;  // Says which of the host's CPUs it has.
  std::vector<int> gpus;

  auto operator<=>(const Seat&) const = default;
};

struct Allocation {
  struct Part {
    WorkerId worker = 0;
    std::vector<Seat> seats;

    // Each once, in the order of the seats.
    std::vector<int> gpus() const;
    auto operator<=>(const Part&) const = default;
  };

  std::vector<Part> parts;  // The leader's first.
  bool mps = false;

  bool has_gpus() const { return !parts.front().seats.front().gpus.empty(); }
};

}  // namespace rung
