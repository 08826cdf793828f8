// Takes any bytes for a checkpoint, and converts it. Anything but an InputError is a finding, and
// so is a malformed zip or pickle in the output. tools/fuzz.sh builds and runs it.

#include <sys/mman.h>

#include "weights/converter.h"
#include "weights/pickle/unpickler.h"
#include "weights/zip/crc32.h"
#include "weights/zip/reader.h"

namespace rung::weights {
namespace {

Checkpoint read_from_memory(std::string_view bytes) {
  Checkpoint checkpoint;
  // An index or a .metadata finds its shards there.
  checkpoint.root = read_main_file({bytes}, "members", checkpoint);
  return checkpoint;
}

std::string converted(std::string_view bytes, const ConvertOptions& options, OutputFormat format) {
  Checkpoint checkpoint = read_from_memory(bytes);
  foreign_classes_of(checkpoint);
  const Weights reference{.entries = {{"net.0.weight", checkpoint.graph.none()}}};
  Converter converter(checkpoint, options, options.like ? &reference : nullptr);

  const Descriptor file(::memfd_create("output", 0));
  FileSink out(file, "output");
  std::string output;
  out.observe([&](std::span<const std::string_view> pieces, std::uint64_t) {
    for (const std::string_view piece : pieces) output += piece;
    if (output.size() > 100'000) throw InputError("enough");
  });
  converter.write(format, out);
  return output;
}

void try_converting(std::string_view bytes, const ConvertOptions& options, OutputFormat format) {
  std::string output;
  try {
    output = converted(bytes, options, format);
  } catch (const InputError&) {
    return;
  }
  if (format != OutputFormat::kTorch) return;
  const ZipReader zip(Bytes{output});
  for (const ZipEntry& entry : zip.entries()) {
    if (crc32(zip.read(entry).view) != entry.crc) throw Error("a wrong CRC was written");
  }
  try {
    Graph graph;
    ByteReader in(zip.read(*zip.find("archive/data.pkl")).view, "the pickle");
    unpickle(in, graph);
  } catch (const InputError& error) {
    // What is within a limit in one spelling can be past it in another.
    if (std::string_view(error.what()).find("limit") == std::string_view::npos) throw;
  }
}

}  // namespace
}  // namespace rung::weights

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rung::weights;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    read_from_memory(bytes);
  } catch (const rung::InputError&) {
    return 0;
  }
  try_converting(bytes, {.keep_all = true}, OutputFormat::kTorch);
  try_converting(bytes, {.like = "reference", .dtype = Dtype::kFloat16}, OutputFormat::kTorch);
  try_converting(bytes, {.key = "."}, OutputFormat::kSafetensors);
  return 0;
}
