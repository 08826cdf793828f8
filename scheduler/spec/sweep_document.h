#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/yaml/document.h"
#include "scheduler/spec/wandb/sweep.h"

namespace rung {

// Has a script be given its words and choices as the file spells them. It may want True where JSON
// has true, or 007 where it has 7.
void keep_spellings(YamlDocument& document);

// A sweep file in rung's own terms, with its overrides applied: a file of W&B's is translated.
class SweepDocument {
 public:
  // Each override is KEY=VALUE. Throws InputError with the file and line.
  SweepDocument(YamlDocument file, const std::string& file_name,
                const std::vector<std::string>& overrides);

  const Json& json() const { return document_.json(); }
  Field root() const { return document_.root(); }
  // YAML that reads back as `json`: the file's own text if nothing was changed.
  const std::string& text() const { return text_; }
  bool is_translated() const { return original_.has_value(); }
  // Where the translation differs from the file.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // An error in `json`, its message led by the line that the user wrote or the override at fault.
  InputError locate(const FieldError& error) const;

 private:
  void translate(const std::string& file_name, const std::vector<std::string>& overrides);

  YamlDocument document_;
  std::string text_;
  std::vector<std::string> warnings_;
  std::optional<YamlDocument> original_;
  WandbTranslation translation_;  // Before the overrides.
};

}  // namespace rung
