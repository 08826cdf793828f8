#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "storage/checkpoints/layout.h"

namespace rung {

// Texts by their paths.
using PythonFiles = std::map<std::string, std::string_view>;

// Writes `files` into `folder`, which appears whole, unless it is there. Returns PYTHONPATH with
// that folder first. Safe to do from several processes at once.
std::string provide_python(const PythonFiles& files, const Path& folder);

// The variables with which every Python of a trial loads site/, as it starts.
std::map<std::string, std::string> provide_site(const SweepFolder& sweep);

// A Python that loads site/ runs the user's code as it was when the run began. Any other program is
// given the frozen copies of the files that it names, once any of the code has been edited.
std::vector<std::string> as_when_run_began(std::vector<std::string> words, const Path& workdir,
                                           const SweepFolder& sweep);

bool is_python(const std::string& program);

}  // namespace rung
