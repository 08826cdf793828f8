#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace rung {

// The work failed, or there is no result. Commands exit with status 1.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  template <typename First, typename... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : Error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

// Something the user gave is wrong. The message names the place and the fix. Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

// A disk is full, read-only or failing. No trial is to blame, so a sweep stops instead of retrying.
class StorageError : public Error {
 public:
  using Error::Error;
};

}  // namespace rung
