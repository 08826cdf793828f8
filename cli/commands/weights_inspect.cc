#include "base/json.h"
#include "cli/commands/weights.h"
#include "cli/render/weights_json.h"
#include "cli/render/weights_text.h"

namespace rung::cli {
namespace {

struct InspectOptions {
  std::string file;
  std::optional<std::string> key;
  bool json = false;
};

}  // namespace

void define_weights_inspect(Command command) {
  auto& options = command.make_options<InspectOptions>();
  command.required("FILE", "FILE", options.file, "A checkpoint: a file, or a folder of shards");
  command.option("--key", "PLACE", options.key, "Where the weights are; '.' lists every tensor");
  command.flag("--json", options.json, "Print JSON");
  command.action([&options] {
    const weights::Inspection found = weights::inspect(options.file, options.key);
    fmt::print("{}",
               options.json ? to_text(inspection_json(found), 2) + '\n' : inspection_text(found));
    return kSuccess;
  });
}

}  // namespace rung::cli
