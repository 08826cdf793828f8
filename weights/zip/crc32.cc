#include "weights/zip/crc32.h"

#include <zlib.h>

#ifdef __x86_64__
#include <wmmintrin.h>
#endif

namespace rung::weights {

std::uint32_t plain_crc32(std::string_view bytes, std::uint32_t crc) {
  if (bytes.empty()) return crc;  // zlib takes a null pointer as a request for the first value.
  return ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

#ifdef __x86_64__
namespace {

constexpr std::size_t kLaneBytes = 16;
constexpr std::size_t kLanes = 4;

// x^power modulo the CRC's polynomial, bit-reversed and shifted as PCLMULQDQ needs it.
consteval std::int64_t power_of_x(int power) {
  std::uint32_t remainder = 0x80000000;
  while (power-- > 0) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
  return static_cast<std::int64_t>(remainder) << 1;
}

// Moves a lane kBits further along the message, modulo the polynomial, and adds what is there.
template <int kBits>
[[gnu::target("pclmul")]] __m128i fold(__m128i lane, __m128i there) {
  const __m128i factors = _mm_set_epi64x(power_of_x(kBits - 32), power_of_x(kBits + 32));
  return _mm_clmulepi64_si128(lane, factors, 0x00) ^ _mm_clmulepi64_si128(lane, factors, 0x11) ^
         there;
}

// Folds the message into 16 bytes that have the same remainder, and leaves those to zlib.
[[gnu::target("pclmul")]] std::uint32_t folded_crc32(std::string_view bytes, std::uint32_t crc) {
  const auto next = [&bytes] {
    const __m128i lane = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data()));
    bytes.remove_prefix(kLaneBytes);
    return lane;
  };
  __m128i a = next() ^ _mm_cvtsi32_si128(static_cast<int>(~crc));
  __m128i b = next();
  __m128i c = next();
  __m128i d = next();
  while (bytes.size() >= kLanes * kLaneBytes) {
    a = fold<512>(a, next());
    b = fold<512>(b, next());
    c = fold<512>(c, next());
    d = fold<512>(d, next());
  }
  a = fold<128>(fold<128>(fold<128>(a, b), c), d);
  while (bytes.size() >= kLaneBytes) a = fold<128>(a, next());
  return plain_crc32(bytes, plain_crc32({reinterpret_cast<const char*>(&a), kLaneBytes}, ~0U));
}

}  // namespace
#endif

std::uint32_t crc32(std::string_view bytes, std::uint32_t crc) {
#ifdef __x86_64__
  if (bytes.size() >= kLanes * kLaneBytes && __builtin_cpu_supports("pclmul")) {
    return folded_crc32(bytes, crc);
  }
#endif
  return plain_crc32(bytes, crc);
}

}  // namespace rung::weights
