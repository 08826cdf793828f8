#pragma once

#include "weights/checkpoint.h"
#include "weights/convert.h"
#include "weights/prefixes.h"
#include "weights/selection.h"
#include "weights/state_dict.h"

namespace rung::weights {

enum class OutputFormat { kTorch, kSafetensors };

// The part of `convert` that opens no file. Its arguments must outlive it, and it changes the
// checkpoint. Errors are InputErrors without the file's name.
class Converter {
 public:
  // `reference` is the weights of `options.like`, if that is set.
  Converter(Checkpoint& checkpoint, const ConvertOptions& options, const Weights* reference);
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;

  // Call it once.
  Conversion write(OutputFormat format, FileSink& out);

 private:
  bool has_weights_to_mend(const Survey& survey) const;
  void mend(const Candidate& chosen, const Survey& survey);
  void report_choice(const Candidate& chosen, const Survey& survey);
  void change_prefixes();
  void match_reference();
  void change_dtype(Dtype dtype);
  void report_devices();
  StateDict dense_tensors();

  Checkpoint* checkpoint_;
  const ConvertOptions* options_;
  const Weights* reference_;
  Weights weights_;
  Value* output_ = nullptr;
  Changes changes_;
  std::vector<std::string> overflowed_;
};

}  // namespace rung::weights
