#include "data/zone_database.hpp"

#include <array>

#include "runtime/error.hpp"
#include "runtime/platform.hpp"

namespace gbdt {
namespace {

std::filesystem::path& get_fallback_zone_directory() {
  static std::filesystem::path directory;
  return directory;
}

}  // namespace

void set_fallback_zone_directory(const std::filesystem::path& directory) {
  get_fallback_zone_directory() = directory;
}

std::string find_tzif_file(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path relative_path = platform::parse_path(name);
  if (relative_path.has_root_path() || name.find("..") != std::string::npos)
    throw_input_error("it is not an IANA name");
  const std::array<fs::path, 6> directories{
      platform::parse_path(platform::read_environment_variable("TZDIR").value_or("")),
      "/usr/share/zoneinfo",
      "/usr/lib/zoneinfo",
      "/usr/share/lib/zoneinfo",
      "/etc/zoneinfo",
      get_fallback_zone_directory()};
  for (const fs::path& directory : directories) {
    std::error_code error;
    if (directory.empty() || !fs::is_regular_file(directory / relative_path, error)) continue;
    return platform::format_path(directory / relative_path);
  }
  throw_input_error(
      "the time zone database does not contain it. Install the system's tzdata package, set TZDIR "
      "to a zoneinfo directory, or convert the column to UTC");
}

}  // namespace gbdt
