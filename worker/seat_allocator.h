#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace rung {

// What one rank is given.
struct Seat {
  int number = 0;
  std::vector<int> cpus;  // To pin it to; empty if it may run on any.
  std::vector<std::string> gpus;
};

// Divides a worker's CPUs and GPUs among ranks. Pure.
class SeatAllocator {
 public:
  struct Options {
    int count = 0;
    std::vector<int> cpus;  // Empty if ranks are not to be pinned.
    int cpus_per_rank = 1;
    std::vector<std::string> gpus;
    double gpus_per_rank = 0;
  };

  explicit SeatAllocator(Options options);

  // Fractions go to the least shared GPUs, and a group's to different ones where it can: NCCL
  // refuses two ranks on one GPU. Throws Error if too few are free. Seats side by side from
  // `first`, if it is given, are such a choice.
  std::vector<Seat> take(int ranks, std::optional<int> first = std::nullopt);
  void give_back(const std::vector<Seat>& seats);

 private:
  Seat seat(int number) const;

  Options options_;
  std::set<int> free_;
};

// The GPUs of a group's seats, each once: what its ranks see as cuda:0, cuda:1 and so on.
std::vector<std::string> gpus_of(const std::vector<Seat>& seats);
// "cpu", or the seat's first GPU among those.
std::string device_of(const Seat& seat, const std::vector<Seat>& seats);

}  // namespace rung
