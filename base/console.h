#pragma once

#include <string_view>

namespace rung {

// Prints a line on standard error, as text that cannot steer a terminal. A stream that is closed or
// full is no reason to stop working, so this never fails.
void tell_user(std::string_view line);

// Gives any standard stream that was closed a stand-in that refuses all use. Otherwise the next
// file to be opened would take its number, and receive what is printed.
void occupy_closed_streams();

}  // namespace rung
