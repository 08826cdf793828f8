#include "base/python_imports.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

TEST(PythonImports, FindsEachFormOfTheStatement) {
  using Imports = std::vector<PythonImport>;
  const std::vector<std::pair<std::string, Imports>> table = {
      {"import a.b as c, d  # import e\r\n", {{"a.b"}, {"d"}}},
      {"    from a import (b, c as d)", {{"a"}, {"a.b"}, {"a.c"}}},
      {"from .. import a\nfrom .b import *", {{"a", 2}, {"b", 1}}},
      {"important = 1\nfrom here on\nprint('import a')", {}}};
  for (const auto& [source, imports] : table) EXPECT_EQ(python_imports(source), imports) << source;
}

}  // namespace
}  // namespace rung
