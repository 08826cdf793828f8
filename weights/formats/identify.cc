#include "weights/formats/identify.h"

#include <array>
#include <string>

#include "base/errors.h"
#include "base/text.h"
#include "weights/zip/layout.h"

namespace rung::weights {
namespace {

using namespace std::string_view_literals;

// A kind of file that is no checkpoint, by how it starts.
struct OtherFormat {
  std::string_view start;
  std::string_view description;
};

constexpr auto kBinaryFormats = std::to_array<OtherFormat>({
    {"\x1F\x8B", "compressed with gzip; unpack it first"},
    {"BZh", "compressed with bzip2; unpack it first"},
    {"\xFD"
     "7zXZ",
     "compressed with xz; unpack it first"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
    {"\x89HDF", "an HDF5 file, as Keras writes, not a PyTorch checkpoint"},
    {"GGUF", "a GGUF file, not a PyTorch checkpoint"},
    {"\x93NUMPY", "a NumPy array, not a PyTorch checkpoint"},
    {"\0\0\0\0\0\0\0\0"sv,
     "a file that starts with zeros, as an unfinished download or a crash leaves; fetch it again"},
});

constexpr auto kTextFormats = std::to_array<OtherFormat>({
    {"version https://git-lfs",
     "a Git LFS pointer, not the file that it stands for; run `git lfs pull`"},
    {"/annex/objects/",
     "a git-annex pointer, not the file that it stands for; run `git annex get`"},
    {"<",
     "a web page (HTML or XML), not a checkpoint; download the file from its direct link, after "
     "any sign-in"},
});

}  // namespace

bool is_safetensors(std::string_view file) {
  // The header's length, too small to fill its eight bytes, and then the header.
  return file.size() > 8 && file.substr(5, 4) == "\0\0\0{"sv;
}

FileKind identify(std::string_view file) {
  if (file.empty()) throw InputError("the file is empty; saving or copying it must have failed.");
  if (is_safetensors(file)) return FileKind::kSafetensors;
  if (file.starts_with(zip::kLocalHeader)) return FileKind::kZip;
  if (file.starts_with('\x80')) return FileKind::kPickle;
  for (const auto& [start, description] : kBinaryFormats) {
    if (file.starts_with(start)) throw InputError("this is {}.", description);
  }
  constexpr std::size_t kTarMark = 257;
  if (file.size() > kTarMark && file.substr(kTarMark).starts_with("ustar")) {
    throw InputError(
        "this is a tar archive; unpack it first. If PyTorch 0.1 wrote it, load it there and save "
        "it again.");
  }
  std::string text = decode_text(file.substr(0, 1024));
  text.erase(0, text.find_first_not_of(" \t\r\n"));
  if (text.starts_with('{')) return FileKind::kJson;
  for (const auto& [start, description] : kTextFormats) {
    if (text.starts_with(start)) throw InputError("this is {}.", description);
  }
  if (file.size() <= 8) {
    throw InputError("the file is truncated: it has only {}.", counted(std::ssize(file), "byte"));
  }
  throw InputError(
      "this is neither a PyTorch checkpoint nor a safetensors file. It starts with {:?}.",
      file.substr(0, 32));
}

}  // namespace rung::weights
