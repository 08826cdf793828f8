#pragma once

#include <string>

namespace rung {

// Rewrites the unquoted values that YAML 1.1 types and 1.2 takes for text, so that they mean the
// same in 1.2: yes, no, on and off, and numbers such as 10_000. Lines keep their numbers.
// `text` must be that of a YamlDocument.
std::string respell_older_scalars(const std::string& text);

}  // namespace rung
