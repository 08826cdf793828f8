#include <csignal>

#include "base/console.h"
#include "base/errors.h"
#include "base/event_loop.h"
#include "cli/best_exporter.h"
#include "cli/command.h"
#include "dashboard/site.h"
#include "scheduler/setup/new_sweep.h"

namespace rung::cli {
namespace {

constexpr int kUsualPort = 8642;

struct DashboardArguments {
  std::string dir;
  std::optional<std::int64_t> port;
  bool read_only = false;
};

int serve_dashboard(const DashboardArguments& arguments) {
  const std::int64_t port = arguments.port.value_or(kUsualPort);
  if (port < 0 || port > 65535) {
    throw InputError("--port is {}; give 1 to 65535, or 0 for any free port.", port);
  }
  const BestExporter exporter;
  const Site site(arguments.dir, exporter,
                  arguments.read_only ? Site::Access::kReadOnly : Site::Access::kSteering);
  const auto respond = [&site](const HttpRequest& request) { return site.respond(request); };
  std::signal(SIGPIPE, SIG_IGN);
  EventLoop loop;
  const StopSignals signals(loop);
  std::optional<HttpServer> server;
  try {
    server.emplace(static_cast<int>(port), respond);
  } catch (const Error&) {
    if (arguments.port) throw;
    server.emplace(0, respond);
  }
  // A browser that is started with the address has the token in its command line, for all to read.
  const auto private_folder = temporary_folder();
  const Path redirect = *private_folder / "dashboard.html";
  write_file(redirect,
             fmt::format(R"(<meta http-equiv="refresh" content="0;url={}">)", server->address()));
  fmt::print("{}\n", server->address());
  std::fflush(stdout);
  tell_user(fmt::format(
      "Open that in a browser; Ctrl-C stops the dashboard. From another machine, first: "
      "ssh -L {0}:127.0.0.1:{0} HOST\n"
      "If the browser runs on a machine that others use, paste the address, or click file://{1}",
      server->port(), redirect.string()));
  while (!signals.received()) loop.run_once(60);
  return kInterrupted;
}

void define_dashboard(Command& command) {
  auto& arguments = command.make_options<DashboardArguments>();
  command.required("DIR", "", arguments.dir, "A sweep folder, or a folder of them");
  command.option(
      "--port", "N", arguments.port,
      fmt::format("The port on 127.0.0.1 (default: {}, or any if that is taken)", kUsualPort));
  command.flag("--read-only", arguments.read_only, "Let the page change nothing");
  command.action([&arguments] { return serve_dashboard(arguments); });
}

const CommandEntry kDashboardEntry{Section::kLookUp, "dashboard",
                                   "Watch and steer a sweep in a browser", &define_dashboard};

}  // namespace
}  // namespace rung::cli
