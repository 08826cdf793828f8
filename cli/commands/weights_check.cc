#include "base/json.h"
#include "cli/commands/weights.h"
#include "cli/render/weights_json.h"
#include "cli/render/weights_text.h"

namespace rung::cli {
namespace {

struct WeightsCheckOptions {
  weights::CheckRequest request;
  bool json = false;
};

int run_weights_check(const WeightsCheckOptions& options) {
  const weights::CheckReport report = weights::check(options.request);
  fmt::print("{}", options.json ? to_text(check_json(report), 2) + '\n'
                                : check_text(options.request, report));
  return report.mismatches.empty() ? kSuccess : kFailure;
}

}  // namespace

void define_weights_check(Command command) {
  auto& options = command.make_options<WeightsCheckOptions>();
  command.required("FILE", "FILE", options.request.file, "The checkpoint to check");
  command.required("--like", "REFERENCE", options.request.like,
                   "A checkpoint with the keys and shapes wanted");
  command.option("--key", "PLACE", options.request.key, "Where the weights are in FILE");
  command.flag("--json", options.json, "Print JSON");
  command.action([&options] { return run_weights_check(options); });
}

}  // namespace rung::cli
