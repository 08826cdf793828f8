#include "scheduler/setup/function_check.h"

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"

namespace rung {

std::vector<std::string> check_function(const SweepFolder& folder, const SweepSpec& spec,
                                        const Path& workdir) {
  if (!spec.program.is(Program::Kind::kFunction)) return {};
  if (!find_program(spec.program.words()[0], workdir))
    return {};  // Only a cluster's nodes have it.
  ProcessOptions check{.command = spec.program.words(),
                       .folder = workdir,
                       .environment = {{"RUNG_SWEEP_DIR", folder.root().string()}}};
  check.command.emplace_back("--check");
  const ProcessResult result = run_process(check);
  if (!result.status.ok()) {
    const std::string why = without_trailing(result.errors, "\n");
    throw InputError("{}", why.empty() ? "loading the function " + result.status.describe() : why);
  }
  return split_at(result.output, '\n');
}

}  // namespace rung
