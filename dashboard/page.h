#pragma once

#include <string>
#include <string_view>

namespace rung {

// The whole page as one document that loads nothing else. A report carries its data in `answers`, a
// JSON object of what the server would say; the live page has "null" there, and asks.
std::string page_html(std::string_view answers);

// Whether `start`, the beginning of a file, is that of such a page.
bool is_page(std::string_view start);

}  // namespace rung
