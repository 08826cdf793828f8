#include "worker/script/embedded_python.h"

namespace rung {

const std::map<std::string_view, std::string_view>& embedded_python() {
  static const std::map<std::string_view, std::string_view> files = {
#include "python_sources.inc"
  };
  return files;
}

}  // namespace rung
