#pragma once

#include <cstdint>
#include <string_view>

namespace rung::weights {

// The CRC-32 of zip files, continued from `crc`, that of the bytes before these.
std::uint32_t crc32(std::string_view bytes, std::uint32_t crc = 0);

}  // namespace rung::weights
