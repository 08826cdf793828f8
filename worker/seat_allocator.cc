#include "worker/seat_allocator.h"

#include <algorithm>

#include "base/errors.h"

namespace rung {

SeatAllocator::SeatAllocator(Options options) : options_(std::move(options)) {
  for (int number = 0; number < options_.count; ++number) free_.insert(number);
}

Seat SeatAllocator::seat(int number) const {
  Seat seat{.number = number};
  for (int i = 0; i < options_.cpus_per_rank && !options_.cpus.empty(); ++i) {
    seat.cpus.push_back(options_.cpus.at(number * options_.cpus_per_rank + i));
  }
  const auto whole = static_cast<int>(options_.gpus_per_rank);
  for (int i = 0; i < whole; ++i) seat.gpus.push_back(options_.gpus.at(number * whole + i));
  if (whole == 0 && options_.gpus_per_rank > 0) {
    seat.gpus.push_back(options_.gpus.at(number % options_.gpus.size()));
  }
  return seat;
}

std::vector<Seat> SeatAllocator::take(int ranks, std::optional<int> first) {
  if (std::ssize(free_) < ranks)
    throw Error("{} ranks do not fit in {} seats", ranks, free_.size());
  std::vector<Seat> taken;
  while (std::ssize(taken) < ranks) {
    const auto apart = std::ranges::find_if(free_, [&](int number) {
      if (first) return number >= *first;
      return std::ranges::count(taken, seat(number).gpus, &Seat::gpus) == 0;
    });
    taken.push_back(seat(free_.extract(apart == free_.end() ? free_.begin() : apart).value()));
  }
  return taken;
}

void SeatAllocator::give_back(const std::vector<Seat>& seats) {
  for (const Seat& seat : seats) free_.insert(seat.number);
}

std::vector<std::string> gpus_of(const std::vector<Seat>& seats) {
  std::vector<std::string> gpus;
  for (const Seat& seat : seats) {
    for (const std::string& gpu : seat.gpus) {
      if (std::ranges::count(gpus, gpu) == 0) gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::string device_of(const Seat& seat, const std::vector<Seat>& seats) {
  if (seat.gpus.empty()) return "cpu";
  const std::vector<std::string> gpus = gpus_of(seats);
  return fmt::format("cuda:{}", std::ranges::find(gpus, seat.gpus[0]) - gpus.begin());
}

}  // namespace rung
