#include "dashboard/page.h"

#include <map>

#include "base/errors.h"
#include "base/secrets.h"
#include "dashboard/embed.h"

RUNG_EMBED(rung_page_html, RUNG_PAGE_HTML);
RUNG_EMBED(rung_page_style, RUNG_PAGE_STYLE);
RUNG_EMBED(rung_page_script, RUNG_PAGE_SCRIPT);
extern "C" [[gnu::weak]] const char rung_page_plotly[];  // See plotly.cc.

namespace rung {
namespace {

// In JSON a '<' can only be inside a string, so this changes no value; and no text can now end the
// script element that holds it.
std::string without_markup(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char c : json) c == '<' ? safe += "\\u003c" : safe += c;
  return safe;
}

}  // namespace

std::string page_html(std::string_view answers) {
  if (rung_page_plotly == nullptr) throw Error("this program has no charts; run `rung` itself.");
  const std::string nonce = random_token().substr(0, 24);
  const std::string data = without_markup(answers);
  const std::map<std::string_view, std::string_view> parts = {{"nonce", nonce},
                                                              {"answers", data},
                                                              {"style", rung_page_style},
                                                              {"script", rung_page_script},
                                                              {"plotly", rung_page_plotly}};
  std::string html;
  std::string_view rest = rung_page_html;
  for (std::size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const std::size_t close = rest.find("}}", open);
    html.append(rest.substr(0, open)).append(parts.at(rest.substr(open + 2, close - open - 2)));
    rest.remove_prefix(close + 2);
  }
  return html.append(rest);
}

bool is_page(std::string_view start) {
  return start.substr(0, 200).find(R"(name="generator" content="rung")") != std::string_view::npos;
}

}  // namespace rung
