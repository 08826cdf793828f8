#pragma once

#include <optional>
#include <string>

#include "base/files.h"

// Tokens, and places that other users cannot read.

namespace rung {

// 256 random bits, in hexadecimal.
std::string random_token();
// Takes the same time wherever the two differ. An empty token accepts nothing.
bool token_accepts(std::string_view token, std::string_view offered);

// Makes the folder if need be, with its parents, and closes it to all but its owner.
void make_private_folder(const Path& folder);

// rung's folder under XDG_STATE_HOME, which may not exist yet. Nothing if the user has no home.
std::optional<Path> user_state_folder();

}  // namespace rung
