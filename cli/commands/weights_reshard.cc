#include <unistd.h>

#include "base/text.h"
#include "cli/commands/weights.h"
#include "cli/render/table.h"
#include "weights/reshard/reshard.h"

namespace rung::cli {
namespace {

struct ReshardArguments {
  std::string input;
  std::string output;
  std::int64_t ranks = 0;
  weights::ReshardOptions options;
};

// On a terminal only. It wipes itself when it goes.
class ReshardBar {
 public:
  ReshardBar() = default;
  ReshardBar(const ReshardBar&) = delete;
  ReshardBar& operator=(const ReshardBar&) = delete;
  ~ReshardBar() {
    if (shown_ >= 0) std::fputs("\r\x1b[K", stderr);
  }

  void show(double fraction) {
    constexpr int kWidth = 40;
    const int percent = static_cast<int>(fraction * 100);
    if (!on_terminal_ || percent == shown_) return;
    shown_ = percent;
    fmt::print(stderr, "\rResharding [{:<{}}] {:3}%", std::string(percent * kWidth / 100, '#'),
               kWidth, percent);
  }

 private:
  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  int shown_ = -1;
};

void print_reshard_plan(const weights::ReshardReport& report) {
  const auto text = [](const std::optional<weights::Shape>& shape) {
    return shape ? weights::format_shape(*shape) : "";
  };
  Table table({"key", "treatment", "old shard", "new shard"});
  for (const auto& key : report.keys) {
    table.add({key.name, key.treatment, text(key.old_shape), text(key.new_shape)});
  }
  fmt::print("{}\n", table.render());
}

void print_reshard_findings(const weights::ReshardReport& report) {
  if (!report.left_out.empty()) {
    fmt::print("Left out {} of buffers and extra state.\n",
               counted(std::ssize(report.left_out), "key"));
  }
  if (!report.differences.empty()) {
    fmt::print("Replicated tensors that differ between ranks (rank 0's is used):\n");
  }
  for (const auto& [name, largest, rank] : report.differences) {
    fmt::print("  {}: the largest difference is {:g}, at rank {}\n", printable(name), largest,
               rank);
  }
  if (!report.unused_rules.empty()) fmt::print("Rules that matched nothing:\n");
  for (const std::string& rule : report.unused_rules) fmt::print("  {}\n", printable(rule));
}

int run_weights_reshard(ReshardArguments& arguments) {
  constexpr std::int64_t kMaxRanks = 1024;
  if (arguments.ranks < 1 || arguments.ranks > kMaxRanks) {
    throw InputError("--to is {}; it must be from 1 to {}.", arguments.ranks, kMaxRanks);
  }
  const weights::ReshardReport report = [&arguments] {
    ReshardBar bar;
    weights::ReshardOptions options = arguments.options;
    options.ranks = arguments.ranks;
    options.progress = [&bar](double fraction) {
      stop_if_interrupted();
      bar.show(fraction);
    };
    return reshard(arguments.input, arguments.output, options);
  }();
  if (arguments.options.dry_run) print_reshard_plan(report);
  fmt::print("{} {} in {} from {}: {}, {}.\n", arguments.options.dry_run ? "Would write" : "Wrote",
             counted(arguments.ranks, "shard"), printable(arguments.output), report.old_ranks,
             counted(std::ssize(report.keys), "key"), format_bytes(report.bytes));
  print_reshard_findings(report);
  return kSuccess;
}

}  // namespace

void define_weights_reshard(Command command) {
  auto& arguments = command.make_options<ReshardArguments>();
  weights::ReshardOptions& options = arguments.options;
  command.required("IN_DIR", "IN_DIR", arguments.input, "The folder of mp_rank_XX_model_states.pt");
  command.required("OUT_DIR", "OUT_DIR", arguments.output, "The folder for the new shards");
  command.required("--to", "N", arguments.ranks, "The new tensor-parallel size");
  command.required("--rules", "evo2|FILE.yaml", options.rules, "How each parameter is split");
  command.option("--glob", "PATTERN", options.pattern, "The shards' names, if they are otherwise");
  command.flag("--exclude-extra", options.exclude_extra,
               "Leave out buffers and extra state, rather than copy them to every shard");
  command.flag("--dry-run", options.dry_run, "Check, and show the plan; write nothing");
  command.flag("--skip-checksums", options.skip_checksums, "Do not verify the shards' checksums");
  command.flag("--sync", options.sync, "Return only once the new shards are on the disk");
  command.flag("--force", options.force, "Replace the shards in OUT_DIR");
  command.action(
      [&arguments] { return run_interruptibly([&] { return run_weights_reshard(arguments); }); });
}

}  // namespace rung::cli
