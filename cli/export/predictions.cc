#include "cli/export/predictions.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/process.h"
#include "base/trainer_program.h"
#include "scheduler/search/substitution.h"
#include "scheduler/setup/reopen.h"
#include "scheduler/setup/trainer_check.h"

namespace rung::cli {

Json test_rows_of(const Catalog& catalog, const SweepFolder& folder,
                  const std::optional<Path>& workdir) {
  const SweepSpec spec = stored_spec(catalog);
  if (!has_test_rows(spec)) {
    throw InputError(
        "this sweep set no test rows aside; a new one does with `test: 0.1` under trainer.data. To "
        "score other rows, give --input.");
  }
  SweepSettings settings = catalog.settings();
  settings.workdir = find_workdir(folder, settings, workdir);
  require_same_data(settings);
  const Json trainer = substitute(Field(spec.program.section()), spec.space.probes().front());
  return {{"data", trainer.at("data")},
          {"seed", spec.search.seed},
          {"folder", settings.workdir.string()}};
}

std::string table_encoding_of(const Catalog& catalog) {
  const Json file = catalog.sweep_file();
  const Json::json_pointer key("/trainer/data/train/encoding");
  return file.contains(key) && file.at(key).is_string() ? file.at(key).get<std::string>() : "";
}

Json write_predictions(const Members& members, const PredictionRequest& arguments) {
  Json request = {{"ensemble", members.manifest().to_json()},
                  {"input", arguments.input},
                  {"test", arguments.test},
                  {"out", text_or_null(arguments.out)},
                  {"ids", arguments.ids},
                  {"encoding", text_or_null(arguments.encoding)},
                  {"date_order", text_or_null(arguments.date_order)},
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
  const ProcessOptions trainer{.command = {trainer_program(), "predict"},
                               .environment = {{"OMP_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "1"}}};
  const ProcessResult result = run_process(trainer, to_text(request));
  if (result.status.ok()) return parse_json(result.output, "the answer of rung-trainer");

  constexpr int kBadInputStatus = 2;
  const Json failure = Json::parse(result.output, nullptr, /*allow_exceptions=*/false);
  if (!failure.contains("error")) {
    throw Error("rung-trainer {}: {}", result.status.describe(), result.errors);
  }
  const std::string message = failure.at("error");
  if (failure.at("missing_weights")) throw MissingWeights(message);
  if (result.status.code == kBadInputStatus) throw InputError(message);
  throw Error(message);
}

}  // namespace rung::cli
