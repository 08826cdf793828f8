#include "worker/ranks/usage_meter.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

namespace rung {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

// A child process that holds memory of its own.
class Holder {
 public:
  explicit Holder(std::size_t bytes) : pid_(::fork()) {
    if (pid_ == 0) hold(bytes);
    await(answers_);
  }
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  // The process stays.
  void release() const {
    tell(orders_);
    await(answers_);
  }

 private:
  using Pipe = std::array<Descriptor, 2>;

  static void tell(const Pipe& pipe) { EXPECT_EQ(::write(pipe[1].get(), "x", 1), 1); }
  static void await(const Pipe& pipe) {
    char byte = 0;
    EXPECT_EQ(::read(pipe[0].get(), &byte, 1), 1);
  }

  [[noreturn]] void hold(std::size_t bytes) const {
    void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    tell(answers_);
    await(orders_);
    ::munmap(memory, bytes);
    tell(answers_);
    while (true) ::pause();
  }

  Pipe orders_ = make_pipe();
  Pipe answers_ = make_pipe();
  pid_t pid_;
};

// The host counts it as free, so a group that was still said to hold it would seem to make room.
TEST(UsageMeter, SeesAtOnceThatMemoryWasGivenBack) {
  const Holder large(200 * kMiB), small(40 * kMiB);
  UsageMeter meter({}, 1);
  const auto held = [&meter] {
    return meter.measure({{.ranks = {{.guard = ::getpid()}}}}).groups(0).memory();
  };
  const std::int64_t before = held();
  EXPECT_GE(before, 240 * kMiB);
  large.release();
  EXPECT_LT(held(), before - 150 * kMiB);
}

}  // namespace
}  // namespace rung
