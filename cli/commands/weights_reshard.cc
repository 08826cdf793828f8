#include "cli/commands/weights.h"
#include "cli/render/progress_bar.h"
#include "cli/render/weights_text.h"

namespace rung::cli {
namespace {

struct ReshardArguments {
  std::string input;
  std::string output;
  std::int64_t ranks = 0;
  weights::ReshardOptions options;
};

int run_weights_reshard(ReshardArguments& arguments) {
  constexpr std::int64_t kMaxRanks = 1024;
  if (arguments.ranks < 1 || arguments.ranks > kMaxRanks) {
    throw InputError("--to is {}; it must be from 1 to {}.", arguments.ranks, kMaxRanks);
  }
  arguments.options.ranks = arguments.ranks;
  const weights::ReshardReport report = [&arguments] {
    ProgressBar bar("Resharding");
    weights::ReshardOptions options = arguments.options;
    options.progress = [&bar](double fraction) {
      stop_if_interrupted();
      bar.show(fraction);
    };
    return reshard(arguments.input, arguments.output, options);
  }();
  fmt::print("{}", reshard_text(arguments.output, arguments.options, report));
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
