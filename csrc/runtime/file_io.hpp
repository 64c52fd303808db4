// File input and atomic output. Every failure throws FileError. On Windows, paths are UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <system_error>

namespace gbdt {

class FileError : public std::system_error {
 public:
  FileError(int error_number, const char* action, const std::string& path);
  // code() is the errno value that corresponds to `error`.
  FileError(std::error_code error, const char* action, const std::string& path);
  const char* path() const noexcept { return path_.what(); }

 private:
  std::runtime_error path_;  // copies without throwing, as an exception must
};

// Returns a random path of a hidden file in `directory`.
std::string make_temporary_path(const std::string& directory);

// Writes to a temporary file, which commit() renames to `path` and the destructor otherwise
// removes. An existing file keeps its permissions, and a symlink keeps pointing at it. A FIFO, a
// device or an inherited descriptor such as /dev/stdout cannot be replaced and is written directly.
class AtomicFileWriter {
 public:
  // `check_signals` runs after a blocking call is interrupted, and may throw to cancel the write.
  explicit AtomicFileWriter(std::string path, std::function<void()> check_signals = [] {});
  AtomicFileWriter(const AtomicFileWriter&) = delete;
  AtomicFileWriter& operator=(const AtomicFileWriter&) = delete;
  ~AtomicFileWriter();

  void write(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::function<void()> check_signals_;
  std::string target_path_;     // `path_` with symlinks resolved
  std::string temporary_path_;  // empty if writing directly, and after commit()
  int descriptor_ = -1;
};

std::string read_file(const std::string& path);

// Writes `bytes` through an AtomicFileWriter.
void replace_file(const std::string& path, std::string_view bytes);

}  // namespace gbdt
