#include "cli/best_exporter.h"

#include <fcntl.h>

#include <algorithm>

#include "cli/export/best_weights.h"
#include "cli/export/python_program.h"
#include "deploy/nan_weights.h"
#include "deploy/onnx_model.h"
#include "scheduler/setup/new_sweep.h"
#include "weights/zip/writer.h"

namespace rung::cli {
namespace {

// Each file goes once it is packed, so that a large model is not held twice over.
void move_into_zip(const Path& folder, const Path& archive) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  const Descriptor out = open_file(archive, O_WRONLY | O_CREAT | O_EXCL);
  weights::FileSink sink(out, archive);
  weights::ZipWriter zip(sink);
  for (const Path& file : files) {
    zip.add(file.lexically_relative(folder.parent_path()).string(), MappedFile(file).bytes());
    std::filesystem::remove(file);
  }
  zip.finish();
}

// Returns false if a running sweep has replaced the checkpoint meanwhile.
bool write_as_onnx(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& result,
                   const Path& out) {
  const Path weights = require_weights(result, folder);
  refuse_nan(result, folder);
  EnsembleManifest manifest;
  manifest.preprocessing = Preprocessing::load(folder.preprocessing());
  manifest.members.push_back({result.trial, *model_of(catalog, result.config), weights});
  try {
    write_file_atomically(out, onnx_model(manifest));
  } catch (const InputError&) {
    if (catalog.has_checkpoint(result.checkpoint->id)) throw;
    return false;
  }
  return true;
}

}  // namespace

bool BestExporter::offers_onnx(const Catalog& catalog) const {
  return catalog.uses_built_in_trainer();
}

void BestExporter::require_usable(const SweepFolder& folder, const RankedTrial& result) const {
  refuse_nan(result, folder);
}

std::string BestExporter::program(const Catalog& catalog, const SweepFolder& folder,
                                  const RankedTrial& result, const Path& weights) const {
  return loading_program(catalog, folder, result, weights);
}

Descriptor BestExporter::file(const Catalog& catalog, const SweepFolder& folder,
                              const RankedTrial& result, Form form, const std::string& stem) const {
  const auto scratch = temporary_folder();
  const Path out = *scratch / (stem + std::string(extension_of(form)));
  const auto copy_to = [&](const Path& path) {
    return export_weights(catalog, folder, result, {.path = path, .quiet = true});
  };
  switch (form) {
    case Form::kWeights:
      if (!copy_to(out)) return {};
      break;
    case Form::kFolder:
      if (!copy_to(*scratch / stem / "")) return {};
      move_into_zip(*scratch / stem, out);
      break;
    case Form::kOnnx:
      if (!write_as_onnx(catalog, folder, result, out)) return {};
      break;
  }
  return open_file(out, O_RDONLY);
}

}  // namespace rung::cli
