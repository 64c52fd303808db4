// The part of platform.hpp that Linux and macOS share.
#ifndef _WIN32

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>

#include "runtime/index_range.hpp"
#include "runtime/platform.hpp"

namespace gbdt::platform {

// Maps one extra huge page, and unmaps both ends so that the result starts on a huge page boundary.
void* map_anonymous_memory(size_t byte_count) {
  void* mapping = mmap(nullptr, byte_count + kHugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t offset = round_up(address, kHugePageBytes) - address;
  std::byte* data = static_cast<std::byte*>(mapping) + offset;
  if (offset > 0) munmap(mapping, offset);
  munmap(data + byte_count, kHugePageBytes - offset);
#ifdef MADV_HUGEPAGE
  madvise(data, byte_count, MADV_HUGEPAGE);
#endif
  return data;
}

void* map_temporary_file(size_t byte_count, const std::string& directory) {
  std::string path = directory + "/gbdt-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  void* mapping = MAP_FAILED;
  // Without the reservation, a write to the mapping raises SIGBUS if the disk is full.
  if (reserve_file_space(descriptor, byte_count))
    mapping = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  const int error_number = errno;
  close(descriptor);
  errno = error_number;
  return mapping != MAP_FAILED ? mapping : nullptr;
}

void unmap_memory(void* data, size_t byte_count) { munmap(data, byte_count); }

std::filesystem::path parse_path(const std::string& text) { return text; }

std::string format_path(const std::filesystem::path& path) { return path.native(); }

std::FILE* open_for_reading(const std::string& path) { return std::fopen(path.c_str(), "rbe"); }

int open_stream(const std::string& path) {
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

int create_replacement_file(const std::string& path, const std::string& target_path) {
  struct stat target{};
  const bool target_exists = stat(target_path.c_str(), &target) == 0;
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, target_exists ? 0600 : 0666);
  if (descriptor < 0 || !target_exists) return descriptor;
  // Only root may set the owner, but any member may set the group. Some file systems have neither
  // owners nor modes, so a failure here is not an error.
  if (fchown(descriptor, target.st_uid, target.st_gid) != 0) {
    [[maybe_unused]] const int result = fchown(descriptor, -1, target.st_gid);
  }
  fchmod(descriptor, target.st_mode & 07777);
  return descriptor;
}

// On a file system without locks, the file is opened without one.
int open_locked_file(const std::string& path) {
  const int descriptor =
      open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) return -1;
  const bool is_in_use = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  struct stat status{};
  const bool is_deleted = fstat(descriptor, &status) == 0 && status.st_nlink == 0;
  if (!is_in_use && !is_deleted) return descriptor;
  close(descriptor);
  errno = EWOULDBLOCK;
  return -1;
}

ptrdiff_t write_bytes(int descriptor, std::string_view bytes) {
  bytes = bytes.substr(0, INT32_MAX);  // macOS rejects a larger write
  return write(descriptor, bytes.data(), bytes.size());
}

bool truncate_file(int descriptor, size_t byte_count) {
  return ftruncate(descriptor, static_cast<off_t>(byte_count)) == 0;
}

bool sync_file(int descriptor) { return fsync(descriptor) == 0; }

bool close_file(int descriptor) { return close(descriptor) == 0; }

bool rename_file(const std::string& path, const std::string& target_path) {
  return std::rename(path.c_str(), target_path.c_str()) == 0;
}

bool remove_file(const std::string& path) { return unlink(path.c_str()) == 0; }

int get_process_id() { return getpid(); }

std::optional<std::string> read_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::string get_binary_path() {
  Dl_info info{};
  return dladdr(reinterpret_cast<void*>(&get_binary_path), &info) != 0 ? info.dli_fname : "";
}

LoadedSymbol load_symbol(const std::string& library_path, const char* symbol_name) {
  void* library = dlopen(library_path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, symbol_name) : nullptr;
  if (address != nullptr) return {.address = address, .error_message = {}};
  const char* message = dlerror();
  return {.error_message = message != nullptr ? message : library_path};
}

}  // namespace gbdt::platform

#endif
