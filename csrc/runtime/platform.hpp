// The operating-system calls of the core. platform_windows.cpp implements them for Windows, and
// platform_posix.cpp with platform_linux.cpp or platform_macos.cpp for the other systems.
//
// A path in a std::string is UTF-8 on Windows, and the file system's bytes elsewhere. A function
// that returns false, null or -1 on failure also sets errno.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gbdt::platform {

// Memory

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Maps zero-initialized memory, on huge pages where the system provides them transparently.
// `byte_count` must be a multiple of the page size.
void* map_anonymous_memory(size_t byte_count);
// Maps a new file in `directory`, whose disk space is reserved, and which the system deletes when
// the mapping or the process ends.
void* map_temporary_file(size_t byte_count, const std::string& directory);
void unmap_memory(void* data, size_t byte_count);

// Paths

// Throws FileError if the system cannot represent `text` as a path.
std::filesystem::path parse_path(const std::string& text);
std::string format_path(const std::filesystem::path& path);
// Whether the absolute `path` is in a namespace of open descriptors or devices, in which no file
// can be created.
bool is_stream_path(const std::filesystem::path& path);

// Files. All are binary, and child processes do not inherit them.

std::FILE* open_for_reading(const std::string& path);
// Opens an existing FIFO, device or descriptor for writing. Returns a descriptor.
int open_stream(const std::string& path);
// Creates `path`, which must not exist, with the permissions of `target_path` if that exists.
// Returns a descriptor.
int create_replacement_file(const std::string& path, const std::string& target_path);
// Opens or creates `path` for appending, and locks it until the returned descriptor is closed. Sets
// errno to EWOULDBLOCK if another descriptor holds the lock, or its holder just deleted the file.
int open_locked_file(const std::string& path);

// Writes a prefix of `bytes`, and returns its size.
ptrdiff_t write_bytes(int descriptor, std::string_view bytes);
bool truncate_file(int descriptor, size_t byte_count);
bool sync_file(int descriptor);
bool close_file(int descriptor);
// Atomically replaces `target_path`, if it exists.
bool rename_file(const std::string& path, const std::string& target_path);
// The file may be open.
bool remove_file(const std::string& path);

// The process

int get_process_id();
// Returns the value in the encoding of paths.
std::optional<std::string> read_environment_variable(const char* name);
// Returns the path of the executable or shared library that contains this code, or "" if unknown.
std::string get_binary_path();

struct LoadedSymbol {
  void* address = nullptr;  // null on failure
  std::string error_message;
};

// The library stays loaded until the process exits.
LoadedSymbol load_symbol(const std::string& library_path, const char* symbol_name);

// Resources

// Returns the number of CPUs that the process may run on.
size_t get_affinity_cpu_count();
// Returns the CPU time limit of the process's container in CPUs, rounded up, or infinity.
double read_cpu_quota();
// Returns the minimum of the physical memory and the limit of the process's container.
double read_memory_limit_bytes();
// Returns 0 if the size is unknown.
size_t read_l1_cache_bytes();

#ifndef _WIN32
// Extends an empty file to `byte_count` bytes, and allocates its disk space.
bool reserve_file_space(int descriptor, size_t byte_count);
#endif

}  // namespace gbdt::platform
