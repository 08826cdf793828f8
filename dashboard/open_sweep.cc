#include "dashboard/open_sweep.h"

#include <fcntl.h>

namespace rung {

OpenSweep::OpenSweep(const Path& root, const std::string& path)
    : folder(root / path),
      catalog(folder),
      title(path == "." ? folder.root().filename().string() : path) {}

Descriptor OpenSweep::open_inside(const Path& path) const {
  std::error_code missing;
  const Path real = std::filesystem::canonical(path, missing);
  const bool inside = real.string().starts_with((folder.root() / "").string());
  if (!inside || !std::filesystem::is_regular_file(real, missing)) return {};
  return Descriptor(::open(real.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

std::string OpenSweep::relative(std::string text) const {
  const std::string root = folder.root() / "";
  for (std::size_t at = 0; (at = text.find(root, at)) != std::string::npos;) {
    text.erase(at, root.size());
  }
  return text;
}

}  // namespace rung
