#pragma once

#include <upb/base/string_view.h>

#include <string_view>
#include <upb/mem/arena.hpp>

namespace rung {

// Owns upb's messages, and the strings that they point to.
class MessageArena {
 public:
  operator upb_Arena*() const { return arena_.ptr(); }

  // A message does not copy the strings that it is given.
  upb_StringView copy(std::string_view text) const {
    auto* data = static_cast<char*>(upb_Arena_Malloc(*this, text.size()));
    return {data, text.copy(data, text.size())};
  }

  // `encode` is the message's generated `serialize` function. Empty if the message is too large.
  template <typename Message>
  std::string_view bytes_of(const Message* message, auto encode) const {
    std::size_t size = 0;
    const char* data = encode(message, *this, &size);
    return {data, size};
  }

 private:
  upb::Arena arena_;
};

}  // namespace rung
