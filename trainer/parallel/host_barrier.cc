#include "trainer/parallel/host_barrier.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

namespace rung {
namespace {

// A few times what it costs to sleep and be woken.
constexpr std::chrono::microseconds kLongestSpin{250};
// A virtual machine's CPU that goes idle may take milliseconds to come back. So for this long a
// rank keeps its CPU awake, but gives way to any other process that wants it.
constexpr std::chrono::milliseconds kLongestYield{10};
constexpr timespec kLivenessPeriod{.tv_sec = 0, .tv_nsec = 100'000'000};

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

// All zero at first, as new shared memory is. std::atomic's own wait is private to one process.
struct HostBarrier::Counters {
  alignas(64) std::atomic<int> arrived;
  alignas(64) std::atomic<std::uint32_t> round;
  std::atomic<int> sleepers;
  std::atomic<bool> abandoned;  // Only rank 0 sees every death, so it tells the others.
};

HostBarrier::HostBarrier(HostLink& link, const Placement& placement)
    : link_(link),
      rank_(placement.rank),
      size_(placement.size),
      memory_(link.map_shared(sizeof(Counters) + size_ * sizeof(int))),
      counters_(static_cast<Counters*>(memory_.get())),
      cpus_(reinterpret_cast<int*>(counters_ + 1)) {}

bool HostBarrier::shares_cpu(int cpu) const {
  for (int other = 0; other < size_; ++other) {
    if (other != rank_ && std::atomic_ref(cpus_[other]).load() == cpu) return true;
  }
  return false;
}

void HostBarrier::arrive_and_wait() {
  const int cpu = sched_getcpu();
  if (const std::atomic_ref own(cpus_[rank_]); own.load() != cpu) own.store(cpu);

  const std::uint32_t round = counters_->round;
  if (++counters_->arrived == size_) {
    counters_->arrived = 0;
    ++counters_->round;
    if (counters_->sleepers > 0) syscall(SYS_futex, &counters_->round, FUTEX_WAKE, INT_MAX);
    return;
  }
  if (!shares_cpu(cpu)) {
    const auto start = std::chrono::steady_clock::now();
    const auto waiting_within = [&](auto limit) {
      return counters_->round == round && std::chrono::steady_clock::now() - start < limit;
    };
    while (waiting_within(kLongestSpin)) relax_cpu();
    while (waiting_within(kLongestYield)) sched_yield();
  }
  if (counters_->round == round) sleep_through(round);
}

void HostBarrier::sleep_through(std::uint32_t round) {
  ++counters_->sleepers;
  while (true) {
    syscall(SYS_futex, &counters_->round, FUTEX_WAIT, round, &kLivenessPeriod);
    if (counters_->round != round) break;
    // The round is read again because a rank may complete it and then exit.
    if ((counters_->abandoned || link_.broken()) && counters_->round == round) {
      counters_->abandoned = true;
      throw RankLost("rank {} was waiting for a rank that has gone", rank_);
    }
  }
  --counters_->sleepers;
}

}  // namespace rung
