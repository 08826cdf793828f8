#include "base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/clock.h"
#include "base/errors.h"

namespace rung {
namespace {

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(name + '=' + value);
  return entries;
}

// Stands in for a pipe that can neither fill nor need a reader.
Descriptor memory_file(std::string_view contents = {}) {
  Descriptor file(::memfd_create("rung", MFD_CLOEXEC));
  if (!file) throw_file_error("create", "a memory file", errno);
  write_all(file, contents, "a memory file");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string contents_of(const Descriptor& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

std::vector<std::string> paths_to_try(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  const char* variable = std::getenv("PATH");
  std::istringstream entries(variable != nullptr ? variable : "/bin:/usr/bin");
  std::vector<std::string> paths;
  for (std::string entry; std::getline(entries, entry, ':');) paths.push_back(Path(entry) / name);
  return paths;
}

// All that a child needs, prepared by its parent: they share their memory until the program starts,
// so the child may not allocate.
struct ChildPlan {
  const ProcessOptions& options;
  std::vector<std::string> paths;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int failure;
};

bool give_descriptor(int ours, int theirs) {
  return (ours == theirs ? ::fcntl(ours, F_SETFD, 0) : ::dup2(ours, theirs)) >= 0;
}

// Returns only if it fails, with the reason.
int become_program(const ChildPlan& plan) {
  const ProcessOptions& options = plan.options;
  struct sigaction by_default = {};
  by_default.sa_handler = SIG_DFL;
  for (int number = 1; number < NSIG; ++number) ::sigaction(number, &by_default, nullptr);
  if (options.own_session && ::setsid() < 0) return errno;
  if (!options.descriptors.contains(STDIN_FILENO)) {
    const int empty = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (empty < 0 || !give_descriptor(empty, STDIN_FILENO)) return errno;
  }
  for (const auto& [theirs, ours] : options.descriptors) {
    if (!give_descriptor(ours, theirs)) return errno;
  }
  if (!options.folder.empty() && ::chdir(options.folder.c_str()) != 0) return errno;
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  int error = ENOENT;
  for (const std::string& path : plan.paths) {
    ::execve(path.c_str(), plan.arguments.data(), plan.environment.data());
    if (errno == ENOENT || errno == ENOTDIR) continue;
    error = errno;
    if (error != EACCES) break;
  }
  return error;
}

// posix_spawn cannot change folder before glibc 2.29, and fork would copy our page tables and run
// gRPC's fork handlers. Signals are blocked so that no handler of ours runs in the child.
pid_t start_child(const ChildPlan& plan) {
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid == 0) {
    const int error = become_program(plan);
    ::_exit(::write(plan.failure, &error, sizeof error) < 0 ? 126 : 127);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  if (signal == SIGKILL) return "was killed by SIGKILL, perhaps for lack of memory";
  return fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal));
}

Process::Process(const ProcessOptions& options) : own_session_(options.own_session) {
  const std::string& name = options.command.at(0);
  std::vector<std::string> words = options.command;
  std::vector<std::string> environment = environment_with(options.environment);
  // The child writes here why it failed. Its end closes by itself when the program starts.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot run {}: {}", name, std::strerror(errno));
  }
  const Descriptor failure(ends[0]);
  int error = 0;
  {
    const Descriptor low_end(ends[1]);
    // Above every number that the child is to be given, so that none of them replaces it.
    const int above = options.descriptors.empty() ? 0 : options.descriptors.rbegin()->first;
    const Descriptor end(::fcntl(low_end.get(), F_DUPFD_CLOEXEC, std::max(above, 2) + 1));
    pid_ = !end ? -1
                : start_child({.options = options,
                               .paths = paths_to_try(name),
                               .arguments = c_strings(words),
                               .environment = c_strings(environment),
                               .failure = end.get()});
    if (pid_ < 0) error = errno;
  }
  if (pid_ > 0) {
    while (::read(failure.get(), &error, sizeof error) < 0 && errno == EINTR) continue;
    while (error != 0 && ::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  }
  if (error != 0) throw Error("cannot run {}: {}", name, std::strerror(error));
}

Process::~Process() {
  ::kill(own_session_ ? -pid_ : pid_, SIGKILL);
  if (waiter_.joinable()) waiter_.join();
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void Process::signal(int number) const { ::kill(pid_, number); }

ExitStatus Process::wait() const {
  siginfo_t info{};
  while (::waitid(P_PID, pid_, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) continue;
  if (info.si_code == CLD_EXITED) return {.code = info.si_status};
  return {.signal = info.si_status};
}

bool Process::ends_within(double seconds) const {
  const double deadline = monotonic_seconds() + seconds;
  for (siginfo_t info{};; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    ::waitid(P_PID, pid_, &info, WEXITED | WNOWAIT | WNOHANG);
    if (info.si_pid != 0) return true;
    if (monotonic_seconds() >= deadline) return false;
  }
}

void Process::on_exit(std::function<void(ExitStatus)> callback) {
  waiter_ = std::thread([this, callback = std::move(callback)] { callback(wait()); });
}

ProcessResult run_process(ProcessOptions options, std::string_view input,
                          std::optional<double> timeout) {
  const Descriptor in = memory_file(input), out = memory_file(), errors = memory_file();
  options.descriptors.insert(
      {{STDIN_FILENO, in.get()}, {STDOUT_FILENO, out.get()}, {STDERR_FILENO, errors.get()}});
  const Process process(options);
  const bool timed_out = timeout && !process.ends_within(*timeout);
  if (timed_out) process.signal(SIGKILL);
  return {process.wait(), contents_of(out), contents_of(errors), timed_out};
}

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  std::error_code gone;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), gone), end;
       !gone && task != end; task.increment(gone)) {
    threads.push_back(std::stoi(task->path().filename()));
  }
  return threads;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const pid_t thread : threads_of(parent)) {
    std::ifstream list(fmt::format("/proc/{}/task/{}/children", parent, thread));
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  return children;
}

std::vector<pid_t> family_of(pid_t root) {
  std::vector<pid_t> family = {root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    std::ranges::copy(children_of(family[i]), std::back_inserter(family));
  }
  return family;
}

std::vector<pid_t> descendants_of(pid_t root) {
  std::vector<pid_t> family = family_of(root);
  family.erase(family.begin());
  return family;
}

const Path& programs_folder() {
  static const Path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder;
}

Path sibling_program(std::string_view name) {
  Path program = programs_folder() / name;
  if (::access(program.c_str(), X_OK) == 0) return program;
  throw Error("{} is missing; build or install rung again.", program.string());
}

std::optional<Path> find_program(const std::string& name, const Path& folder) {
  const char* variable = std::getenv("PATH");
  const bool searched = name.find('/') == std::string::npos && variable != nullptr;
  std::istringstream entries(searched ? variable : ".");
  for (std::string entry; std::getline(entries, entry, ':');) {
    Path path = folder / entry / name;
    if (::access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path)) return path;
  }
  return std::nullopt;
}

}  // namespace rung
