#include "cli/commands/weights.h"
#include "cli/render/weights_text.h"

namespace rung::cli {
namespace {

struct ConvertArguments {
  std::string input;
  std::string output;
  std::optional<std::string> like;
  std::string dtype;
  weights::ConvertOptions options;
};

int run_weights_convert(ConvertArguments& arguments) {
  weights::ConvertOptions& options = arguments.options;
  options.like = arguments.like;
  options.dtype = find_dtype(&weights::DtypeInfo::name, arguments.dtype);
  options.progress = [](std::uint64_t) { stop_if_interrupted(); };
  const weights::Conversion done = convert(arguments.input, arguments.output, options);
  fmt::print("{}", conversion_text(arguments.output, done));
  return kSuccess;
}

}  // namespace

void define_weights_convert(Command command) {
  auto& arguments = command.make_options<ConvertArguments>();
  weights::ConvertOptions& options = arguments.options;
  command.required("IN", "IN", arguments.input, "A checkpoint: a file, or a folder of shards");
  command.required("OUT", "OUT", arguments.output, "The file to write: .pt or .safetensors");
  command.option("--key", "PLACE", options.key, "Where the weights are, as state_dict or models.0");
  command.option("--strip-prefix", "PREFIX", options.strip_prefix,
                 "Remove this from the keys that have it");
  command.option("--add-prefix", "PREFIX", options.add_prefix, "Put this before every key");
  command.option("--like", "REFERENCE", arguments.like,
                 "Change prefixes to match this checkpoint's keys");
  command.flag("--keep-keys", options.keep_keys,
               "Leave wrappers' prefixes, such as module., in the keys");
  command.choice("--dtype", {"float16", "bfloat16", "float32", "float64"}, arguments.dtype,
                 "Convert floating-point weights");
  command.flag("--keep-all", options.keep_all, "Keep optimizer state and the rest, all on the CPU");
  command.flag("--skip-checksums", options.skip_checksums,
               "Convert a file that fails its checksums");
  command.flag("--force", options.force, "Replace OUT if it exists");
  command.action(
      [&arguments] { return run_interruptibly([&] { return run_weights_convert(arguments); }); });
}

}  // namespace rung::cli
