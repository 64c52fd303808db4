#pragma once

#include <filesystem>
#include <string>

#include "runtime/file_io.hpp"
#include "runtime/platform.hpp"

namespace gbdt::testing {

// A new directory, which the destructor removes. Its name is outside every legacy code page.
class TemporaryDirectory {
 public:
  TemporaryDirectory() { std::filesystem::create_directory(platform::parse_path(path_)); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code error;
    std::filesystem::remove_all(platform::parse_path(path_), error);
  }

  const std::string& path() const { return path_; }

  ptrdiff_t count_entries() const {
    return std::distance(std::filesystem::directory_iterator(platform::parse_path(path_)), {});
  }

 private:
  std::string path_ =
      make_temporary_path(platform::format_path(std::filesystem::temp_directory_path())) + "-é木🌲";
};

}  // namespace gbdt::testing
