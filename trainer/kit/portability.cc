// What the wheel's prebuilt libraries would take from shared libraries that the user's machine may
// lack: fmt, and what libstdc++ has gained since GCC 11. The trainer must use the same libstdc++ as
// PyTorch does, so it cannot bring its own.

#include <fmt/format-inl.h>

#include <exception>
#include <locale>
#include <string>

// fmt's headers leave these to its library.
FMT_BEGIN_NAMESPACE
template auto locale_ref::get<std::locale>() const -> std::locale;
namespace detail {
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
}  // namespace detail
FMT_END_NAMESPACE

#if __GLIBCXX__ && _GLIBCXX_RELEASE >= 14
template void std::string::_M_replace_cold(char*, std::size_t, const char*, std::size_t,
                                           std::size_t);

// Called when an exception leaves a noexcept function.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak, noreturn]] void __cxa_call_terminate(void* /*exception*/) noexcept {
  std::terminate();
}
#endif
