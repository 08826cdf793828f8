#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rung {

struct PythonImport {
  std::string module;  // Dotted. `from a import b` gives "a.b", whether or not b is a module.
  int levels_up = 0;   // The leading dots of a relative import.

  bool operator==(const PythonImport&) const = default;
};

// The import statements that begin lines of a Python source. It does not parse Python, so one
// inside a string counts too.
std::vector<PythonImport> python_imports(std::string_view source);

}  // namespace rung
