#include "weights/convert.h"

#include "base/text.h"
#include "weights/converter.h"

namespace rung::weights {
namespace {

OutputFormat format_by_name(const Path& output) {
  const std::string extension = lower_case(output.extension().string());
  if (extension == ".safetensors") return OutputFormat::kSafetensors;
  for (const char* usual : {".pt", ".pth", ".th", ".bin", ".ckpt", ".tar"}) {
    if (extension == usual) return OutputFormat::kTorch;
  }
  throw InputError("cannot tell a format from the name {}; end it in .pt or .safetensors.",
                   output.string());
}

void check_destination(const Path& output, const ConvertOptions& options) {
  namespace fs = std::filesystem;
  const Path folder = output.parent_path();
  if (!folder.empty() && !fs::is_directory(folder)) {
    throw InputError("there is no folder {} to write into; make it first.", folder.string());
  }
  if (fs::is_directory(output)) throw InputError("{} is a folder; name a file.", output.string());
  if (!options.force && fs::exists(fs::symlink_status(output))) {
    throw InputError("{} already exists; add --force to replace it.", output.string());
  }
}

void check_options(const ConvertOptions& options, OutputFormat format) {
  if (options.keep_all && format == OutputFormat::kSafetensors) {
    throw InputError("safetensors holds only tensors; write a .pt file, or leave out --keep-all.");
  }
  if (options.like &&
      (options.keep_keys || !options.strip_prefix.empty() || !options.add_prefix.empty())) {
    throw InputError(
        "--like works out the prefixes; leave out --strip-prefix, --add-prefix and --keep-keys.");
  }
}

}  // namespace

Conversion convert(const Path& input, const Path& output, const ConvertOptions& options) {
  const OutputFormat format = format_by_name(output);
  check_options(options, format);
  check_destination(output, options);

  Checkpoint checkpoint = read_checkpoint(input);
  const Checkpoint like = options.like ? read_checkpoint(*options.like) : Checkpoint();
  const Weights reference = options.like ? reference_weights(like) : Weights();
  Converter converter = naming_file(
      input, [&] { return Converter(checkpoint, options, options.like ? &reference : nullptr); });
  if (!options.skip_checksums) verify_checksums(checkpoint, options.progress);

  AtomicFile file(output);
  FileSink out(file.descriptor(), output, FileSink::Writeback::kEager);
  out.observe([&](std::span<const std::string_view> pieces, std::uint64_t size) {
    release_pages(checkpoint, pieces);
    if (options.progress) options.progress(size);
  });
  Conversion done = naming_file(input, [&] { return converter.write(format, out); });
  check_destination(output, options);  // Writing may have taken minutes.
  file.commit();
  return done;
}

}  // namespace rung::weights
