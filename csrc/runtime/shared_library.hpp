// Locates the shared libraries that the core loads at run time.
#pragma once

#include <string>

namespace gbdt {

// Looks for `file_name` next to the binary that contains this code, and then in that directory's
// `lib`. Returns `file_name` itself if it is in neither, which makes the dynamic linker search.
std::string find_companion_library(const std::string& file_name);

}  // namespace gbdt
