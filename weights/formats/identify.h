#pragma once

#include <string_view>

namespace rung::weights {

enum class FileKind { kZip, kPickle, kSafetensors, kJson };

// Judges a file by its first bytes. For any other kind, throws InputError that says what the file
// is instead (a Git LFS pointer, a web page, an archive) and what to do about it.
FileKind identify(std::string_view file);

bool is_safetensors(std::string_view file);

}  // namespace rung::weights
