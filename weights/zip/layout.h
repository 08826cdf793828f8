#pragma once

#include <cstdint>
#include <string_view>

// The constants of the zip format, from PKWARE's APPNOTE.
namespace rung::weights::zip {

inline constexpr std::string_view kLocalHeader = "PK\3\4";
inline constexpr std::string_view kDataDescriptor = "PK\7\10";
inline constexpr std::string_view kDirectoryEntry = "PK\1\2";
inline constexpr std::string_view kEnd = "PK\5\6";
inline constexpr std::string_view kEnd64 = "PK\6\6";
inline constexpr std::string_view kEnd64Locator = "PK\6\7";

inline constexpr std::uint16_t kStored = 0;
inline constexpr std::uint16_t kDeflated = 8;

// A 32-bit field of this value stands for one in the extra field kZip64Field.
inline constexpr std::uint32_t kSeeZip64 = 0xFFFFFFFF;
inline constexpr std::uint16_t kZip64Field = 1;

}  // namespace rung::weights::zip
