#include "base/python_imports.h"

#include <algorithm>
#include <sstream>

#include "base/text.h"

namespace rung {

std::vector<PythonImport> python_imports(std::string_view source) {
  std::vector<PythonImport> imports;
  for (std::string& line : split_at(source, '\n')) {
    line.erase(std::min(line.size(), line.find_first_of("#;")));
    std::ranges::replace_if(line, [](char c) { return c == '(' || c == ')' || c == '\\'; }, ' ');
    std::istringstream words(line);
    std::string keyword, package;
    if (words >> keyword && keyword == "from") words >> package >> keyword;
    if (keyword != "import") continue;
    const auto dots = static_cast<int>(std::min(package.size(), package.find_first_not_of('.')));
    package.erase(0, dots);
    if (!package.empty()) imports.push_back({package, dots});
    for (std::string item, name; std::getline(words, item, ',');) {
      if (!(std::istringstream(item) >> name) || name == "*") continue;
      imports.push_back({package.empty() ? name : package + '.' + name, dots});
    }
  }
  return imports;
}

}  // namespace rung
