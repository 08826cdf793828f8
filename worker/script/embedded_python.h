#pragma once

#include <map>
#include <string_view>

namespace rung {

// This folder's Python files, by their paths from here. They run in the user's Python, which need
// not have the rung package.
const std::map<std::string_view, std::string_view>& embedded_python();

}  // namespace rung
