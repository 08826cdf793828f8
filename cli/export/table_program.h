#pragma once

#include <string_view>

namespace rung::cli {

// The modules that table_preparation uses, beside torch, as import statements.
std::string_view table_imports();

// Python that defines `prepare`, which does for a table what FeatureReader and Encoder do. It reads
// everything from the dict `preprocessing`.
std::string_view table_preparation();

}  // namespace rung::cli
