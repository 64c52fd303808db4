// Implements platform.hpp for Windows 10 and later. Descriptors are those of the C runtime.
#ifdef _WIN32

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <limits>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/file_io.hpp"
#include "runtime/platform.hpp"

namespace gbdt::platform {
namespace {

constexpr DWORD kMaxPathLength = 32'768;

// Sets errno from GetLastError() unless `succeeded`, and returns `succeeded`.
bool check_result(bool succeeded) {
  if (succeeded) return true;
  const std::error_condition condition =
      std::system_category().default_error_condition(static_cast<int>(GetLastError()));
  errno = condition.category() == std::generic_category() ? condition.value() : EIO;
  return false;
}

HANDLE open_handle(const std::string& path, DWORD share_mode, DWORD disposition, DWORD flags = 0,
                   SECURITY_ATTRIBUTES* security = nullptr) {
  const DWORD access =
      GENERIC_WRITE | ((flags & FILE_FLAG_DELETE_ON_CLOSE) != 0 ? GENERIC_READ : 0);
  HANDLE handle = CreateFileW(parse_path(path).c_str(), access, share_mode, security, disposition,
                              flags, nullptr);
  return check_result(handle != INVALID_HANDLE_VALUE) ? handle : nullptr;
}

// The descriptor takes ownership of `handle`. Returns -1 if that is null.
int create_descriptor(HANDLE handle, int flags = 0) {
  if (handle == nullptr) return -1;
  const int descriptor =
      _open_osfhandle(reinterpret_cast<intptr_t>(handle), flags | _O_WRONLY | _O_NOINHERIT);
  if (descriptor < 0) CloseHandle(handle);
  return descriptor;
}

// Returns a self-relative security descriptor with the access list of `path`, or an empty vector.
std::vector<std::byte> read_access_list(const std::filesystem::path& path) {
  DWORD byte_count = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &byte_count);
  std::vector<std::byte> bytes(byte_count);
  if (!GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, bytes.data(), byte_count,
                        &byte_count))
    return {};
  return bytes;
}

// Returns all zeros if the process is not in a job object.
template <class Limits>
Limits query_job_limits(JOBOBJECTINFOCLASS kind) {
  Limits limits{};
  return QueryInformationJobObject(nullptr, kind, &limits, sizeof limits, nullptr) ? limits
                                                                                   : Limits{};
}

}  // namespace

// Large pages require a privilege that ordinary accounts lack.
void* map_anonymous_memory(size_t byte_count) {
  void* data = VirtualAlloc(nullptr, byte_count, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  check_result(data != nullptr);
  return data;
}

// The view keeps the file open after both handles are closed.
void* map_temporary_file(size_t byte_count, const std::string& directory) {
  HANDLE file = open_handle(make_temporary_path(directory), 0, CREATE_NEW,
                            FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  if (file == nullptr) return nullptr;
  HANDLE mapping =
      CreateFileMappingW(file, nullptr, PAGE_READWRITE, static_cast<DWORD>(byte_count >> 32),
                         static_cast<DWORD>(byte_count), nullptr);
  void* data = mapping != nullptr ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0) : nullptr;
  check_result(data != nullptr);
  if (mapping != nullptr) CloseHandle(mapping);
  CloseHandle(file);
  return data;
}

void unmap_memory(void* data, size_t) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(data, &region, sizeof region);
  if (region.Type == MEM_MAPPED) {
    UnmapViewOfFile(data);
  } else {
    VirtualFree(data, 0, MEM_RELEASE);
  }
}

std::filesystem::path parse_path(const std::string& text) {
  if (text.empty()) return {};
  const auto size = static_cast<int>(text.size());
  std::wstring wide_text(text.size(), L'\0');
  wide_text.resize(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size,
                                       wide_text.data(), size));
  if (wide_text.empty()) throw FileError(EILSEQ, "open", text);
  return wide_text;
}

std::string format_path(const std::filesystem::path& path) {
  const std::wstring& wide_text = path.native();
  std::string text(3 * wide_text.size(), '\0');  // the maximum for a UTF-16 code unit
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide_text.data(), static_cast<int>(wide_text.size()),
                                  text.data(), static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

// NUL, CON and named pipes resolve to the device namespace.
bool is_stream_path(const std::filesystem::path& path) {
  std::wstring full_path(kMaxPathLength, L'\0');
  GetFullPathNameW(path.c_str(), kMaxPathLength, full_path.data(), nullptr);
  return full_path.starts_with(LR"(\\.\)") && full_path[5] != L':';
}

std::FILE* open_for_reading(const std::string& path) {
  return _wfopen(parse_path(path).c_str(), L"rbN");
}

int open_stream(const std::string& path) {
  return create_descriptor(open_handle(path, FILE_SHARE_READ | FILE_SHARE_WRITE, OPEN_EXISTING));
}

int create_replacement_file(const std::string& path, const std::string& target_path) {
  std::vector<std::byte> access_list = read_access_list(parse_path(target_path));
  SECURITY_ATTRIBUTES security{sizeof security, access_list.data(), FALSE};
  return create_descriptor(
      open_handle(path, 0, CREATE_NEW, 0, access_list.empty() ? nullptr : &security));
}

// The share mode is the lock: it excludes other writers.
int open_locked_file(const std::string& path) {
  HANDLE handle = open_handle(path, FILE_SHARE_READ | FILE_SHARE_DELETE, OPEN_ALWAYS);
  if (handle == nullptr && GetLastError() == ERROR_SHARING_VIOLATION) errno = EWOULDBLOCK;
  return create_descriptor(handle, _O_APPEND);
}

ptrdiff_t write_bytes(int descriptor, std::string_view bytes) {
  return _write(descriptor, bytes.data(), std::min<size_t>(bytes.size(), 1 << 30));
}

bool truncate_file(int descriptor, size_t byte_count) {
  errno = _chsize_s(descriptor, static_cast<int64_t>(byte_count));
  return errno == 0;
}

bool sync_file(int descriptor) { return _commit(descriptor) == 0; }

bool close_file(int descriptor) { return _close(descriptor) == 0; }

// Retries for about a second, because a file cannot be renamed or replaced while a reader, such as
// a virus scanner, has it open.
bool rename_file(const std::string& path, const std::string& target_path) {
  constexpr DWORD kMaxDelayMilliseconds = 512;
  const std::filesystem::path source = parse_path(path);
  const std::filesystem::path target = parse_path(target_path);
  for (DWORD delay_milliseconds = 1;; delay_milliseconds *= 2) {
    if (check_result(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)))
      return true;
    if (errno != EACCES || delay_milliseconds > kMaxDelayMilliseconds) return false;
    Sleep(delay_milliseconds);
  }
}

bool remove_file(const std::string& path) {
  return check_result(DeleteFileW(parse_path(path).c_str()));
}

int get_process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::optional<std::string> read_environment_variable(const char* name) {
  const wchar_t* value = _wgetenv(parse_path(name).c_str());
  if (value == nullptr) return std::nullopt;
  return format_path(value);
}

std::string get_binary_path() {
  HMODULE module = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&kMaxPathLength), &module);
  std::wstring path(kMaxPathLength, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), kMaxPathLength));
  return format_path(path);
}

// LOAD_LIBRARY_SEARCH_DEFAULT_DIRS excludes the working directory from the search.
LoadedSymbol load_symbol(const std::string& library_path, const char* symbol_name) {
  HMODULE library = LoadLibraryExW(parse_path(library_path).make_preferred().c_str(), nullptr,
                                   LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC address = library != nullptr ? GetProcAddress(library, symbol_name) : nullptr;
  if (address != nullptr) return {.address = reinterpret_cast<void*>(address), .error_message = {}};
  const auto error_code = static_cast<int>(GetLastError());
  return {.error_message = concat(library_path, ": ", std::system_category().message(error_code))};
}

// A mask covers one processor group. An unrestricted process may use every group.
size_t get_affinity_cpu_count() {
  DWORD_PTR process_mask = 0;
  DWORD_PTR system_mask = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process_mask, &system_mask);
  if (process_mask != system_mask) return std::popcount(process_mask);
  return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

double read_cpu_quota() {
  constexpr double kFullRate = 10'000;  // of all CPUs together
  const auto limits =
      query_job_limits<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if ((limits.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0)
    return std::numeric_limits<double>::infinity();
  return std::ceil(limits.CpuRate * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) / kFullRate);
}

double read_memory_limit_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  size_t byte_count = GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : SIZE_MAX;
  const auto limits =
      query_job_limits<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  const DWORD flags = limits.BasicLimitInformation.LimitFlags;
  if (flags & JOB_OBJECT_LIMIT_JOB_MEMORY) byte_count = std::min(byte_count, limits.JobMemoryLimit);
  if (flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
    byte_count = std::min(byte_count, limits.ProcessMemoryLimit);
  return static_cast<double>(byte_count);
}

size_t read_l1_cache_bytes() {
  DWORD byte_count = 0;
  GetLogicalProcessorInformation(nullptr, &byte_count);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> entries(
      byte_count / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!GetLogicalProcessorInformation(entries.data(), &byte_count)) return 0;
  for (const auto& entry : entries) {
    if (entry.Relationship == RelationCache && entry.Cache.Level == 1 &&
        entry.Cache.Type == CacheData)
      return entry.Cache.Size;
  }
  return 0;
}

}  // namespace gbdt::platform

#endif
