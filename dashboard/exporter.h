#pragma once

#include "storage/catalog/ranking.h"

namespace rung {

// What a result can be downloaded as.
enum class Form {
  kWeights,  // A plain state dict.
  kFolder,   // A zip of its checkpoint's files.
  kOnnx,
};

inline std::string_view extension_of(Form form) {
  return form == Form::kFolder ? ".zip" : form == Form::kOnnx ? ".onnx" : ".pt";
}

// Turns a result into what a user takes away. The command that serves the dashboard supplies it,
// so the page gives what the commands give. Called on several threads at once.
class Exporter {
 public:
  virtual ~Exporter() = default;

  // Whether `file` can be asked for Form::kOnnx.
  virtual bool offers_onnx(const Catalog& catalog) const = 0;

  // Throws InputError if `file` would refuse the result's weights, as it does those that hold NaN.
  virtual void require_usable(const SweepFolder& folder, const RankedTrial& result) const = 0;

  // Python that needs only `weights`, which it names relative to the folder that it is run in.
  virtual std::string program(const Catalog& catalog, const SweepFolder& folder,
                              const RankedTrial& result, const Path& weights) const = 0;

  // A file that is already unlinked, and is to be saved as `stem` and the form's extension. Not
  // open if a running sweep has replaced the checkpoint meanwhile.
  virtual Descriptor file(const Catalog& catalog, const SweepFolder& folder,
                          const RankedTrial& result, Form form, const std::string& stem) const = 0;
};

}  // namespace rung
