#include "weights/zip/crc32.h"

#include <libdeflate.h>

namespace rung::weights {

std::uint32_t crc32(std::string_view bytes, std::uint32_t crc) {
  if (bytes.empty()) return crc;  // A null pointer would be taken as a request for the first value.
  return ::libdeflate_crc32(crc, bytes.data(), bytes.size());
}

}  // namespace rung::weights
