#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/errors.h"

namespace rung::weights {

static_assert(std::endian::native == std::endian::little, "every format here is little-endian");

// Bytes, and what keeps them alive. Without an owner they are borrowed.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  static Bytes owning(std::string bytes) {
    auto held = std::make_shared<const std::string>(std::move(bytes));
    return {*held, held};
  }

  // A part of these bytes, kept alive in the same way.
  Bytes part(std::string_view inside) const { return {inside, owner}; }
};

// Reads forwards through untrusted bytes. Throws InputError rather than pass their end.
class ByteReader {
 public:
  // `what` names the bytes in that error, as in "the pickle", and must outlive the reader.
  ByteReader(std::string_view bytes, std::string_view what) : rest_(bytes), what_(what) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      throw InputError("{} ends too soon: the file is truncated or damaged. Copy it again.", what_);
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  ByteReader& skip(std::uint64_t count) {
    take(count);
    return *this;
  }

  template <typename Number>
  Number read() {
    std::array<char, sizeof(Number)> bytes{};
    take(bytes.size()).copy(bytes.data(), bytes.size());
    return std::bit_cast<Number>(bytes);
  }

 private:
  std::string_view rest_;
  std::string_view what_;
};

// Appends `value` as a little-endian Number, whose type the caller must spell out.
template <typename Number>
void append(std::string& bytes, std::type_identity_t<Number> value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace rung::weights
