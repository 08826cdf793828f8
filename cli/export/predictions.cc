#include "cli/export/predictions.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/process.h"

namespace rung::cli {

Json write_predictions(const Members& members, const PredictionRequest& arguments) {
  Json request = {{"ensemble", members.manifest().to_json()},
                  {"input", arguments.input},
                  {"out", arguments.out},
                  {"members", arguments.members},
                  {"device", arguments.device}};
  if (!arguments.targets.empty()) request["targets"] = arguments.targets;
  Descriptor piped;
  if (arguments.input == "-" || arguments.input == "/dev/stdin") {
    // The trainer's own standard input carries the request, so it inherits a copy of ours.
    piped = Descriptor(::dup(STDIN_FILENO));
    request["input"] = fmt::format("/dev/fd/{}", piped.get());
  }
  // It runs a block of rows on each CPU, so LibTorch's own threads would only be in the way.
  const ProcessOptions trainer{.command = {sibling_program("rung-trainer"), "predict"},
                               .environment = {{"OMP_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "1"}}};
  const ProcessResult result = run_process(trainer, to_text(request));
  if (result.status.ok()) return parse_json(result.output, "the answer of rung-trainer");

  constexpr int kBadInputStatus = 2;
  constexpr std::string_view kSpeaker = "rung-trainer: ";
  const std::size_t at = result.errors.find(kSpeaker);
  if (at == std::string::npos) {
    throw Error("rung-trainer {}: {}", result.status.describe(), result.errors);
  }
  std::string message = result.errors.substr(at + kSpeaker.size());
  if (message.ends_with('\n')) message.pop_back();
  if (result.status.code == kBadInputStatus) throw InputError(message);
  throw Error(message);
}

}  // namespace rung::cli
