#include "runtime/shared_library.hpp"

#include "runtime/platform.hpp"

namespace gbdt {

std::string find_companion_library(const std::string& file_name) {
  const std::filesystem::path directory =
      platform::parse_path(platform::get_binary_path()).parent_path();
  if (directory.empty()) return file_name;
  for (const std::filesystem::path& path : {directory / file_name, directory / "lib" / file_name}) {
    if (std::error_code error; std::filesystem::exists(path, error))
      return platform::format_path(path);
  }
  return file_name;
}

}  // namespace gbdt
