#pragma once

#include <cstddef>
#include <cstdint>

// What a checkpoint may ask of its reader. docs/limits.md sends its readers here.
namespace rung::weights {

inline constexpr int kMaxNesting = 200;
inline constexpr std::size_t kMaxDimensions = 64;
inline constexpr std::uint64_t kMaxTensorBytes = std::uint64_t{1} << 44;
inline constexpr std::size_t kMaxNameBytes = 4096;

// Small inputs meet the limits on volume only in a build that lowers them.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr std::uint64_t kLimitDivisor = 1000;
#else
inline constexpr std::uint64_t kLimitDivisor = 1;
#endif

// Values in a checkpoint's pickles.
inline constexpr std::uint64_t kMaxValues = 8'000'000 / kLimitDivisor;
// Instructions in one pickle, and steps in one walk over its values.
inline constexpr std::uint64_t kMaxSteps = 4 * kMaxValues;
// Keys of one state dict.
inline constexpr std::uint64_t kMaxKeys = 500'000 / kLimitDivisor;
// Bytes made in memory: entries inflated, text decoded. Stored tensors are mapped and do not count.
inline constexpr std::uint64_t kMaxDecodedBytes = (std::uint64_t{4} << 30) / kLimitDivisor;
// How far a view that repeats elements (a stride of 0) may grow when it is written out in full.
inline constexpr std::uint64_t kMaxExpansionBytes = (std::uint64_t{1} << 30) / kLimitDivisor;
// A safetensors header, or the index of a set of shards.
inline constexpr std::uint64_t kMaxJsonBytes = 100'000'000;

}  // namespace rung::weights
