#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <sstream>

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

}  // namespace

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  if (signal == SIGKILL) return "was killed by SIGKILL, perhaps for lack of memory";
  return fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal));
}

Process::Process(const ProcessOptions& options) : own_session_(options.own_session) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (!options.descriptors.contains(STDIN_FILENO)) {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  for (const auto& [theirs, ours] : options.descriptors) {
    ::posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  }
  if (!options.folder.empty()) {
    ::posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  }

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (own_session_ ? POSIX_SPAWN_SETSID : 0));

  std::vector<std::string> words = options.command;
  std::vector<std::string> environment = environment_with(options.environment);
  const int error = ::posix_spawnp(&pid_, words.at(0).c_str(), &actions, &attributes,
                                   c_strings(words).data(), c_strings(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot run {}: {}", words[0], std::strerror(error));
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

void Process::on_exit(std::function<void(ExitStatus)> callback) {
  waiter_ = std::thread([this, callback = std::move(callback)] { callback(wait()); });
}

ProcessResult run_process(ProcessOptions options, std::string_view input) {
  const Descriptor in = memory_file(input), out = memory_file(), errors = memory_file();
  options.descriptors.insert(
      {{STDIN_FILENO, in.get()}, {STDOUT_FILENO, out.get()}, {STDERR_FILENO, errors.get()}});
  const ExitStatus status = Process(options).wait();
  return {status, contents_of(out), contents_of(errors)};
}

Path sibling_program(std::string_view name) {
  static const Path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  Path program = folder / name;
  if (::access(program.c_str(), X_OK) != 0) {
    throw Error("{} is missing; build or install rung again.", program.string());
  }
  return program;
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
