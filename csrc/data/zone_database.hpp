// Locates the TZif file of an IANA time zone.
#pragma once

#include <filesystem>
#include <string>

namespace gbdt {

// Adds a database that is searched last, for a system that has none, such as Windows. Must not run
// concurrently with find_tzif_file.
void set_fallback_zone_directory(const std::filesystem::path& directory);

// Searches $TZDIR and then the system's directories. Throws InputError if `name` is not found.
std::string find_tzif_file(const std::string& name);

}  // namespace gbdt
