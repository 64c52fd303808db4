#include "runtime/file_io.hpp"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <random>
#include <utility>

#include "runtime/error.hpp"
#include "runtime/platform.hpp"

namespace gbdt {
namespace {

namespace fs = std::filesystem;

void check_errno(bool succeeded, const char* action, const std::string& path) {
  if (!succeeded) throw FileError(errno, action, path);
}

// Follows symlinks, including one whose target does not exist yet. Returns nullopt if `path_text`
// denotes something other than a regular file, or an open descriptor.
std::optional<fs::path> find_replaceable_file(const std::string& path_text) {
  if (path_text.empty()) throw FileError(ENOENT, "write", path_text);
  fs::path path = fs::absolute(platform::parse_path(path_text));
  while (!platform::is_stream_path(path)) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);  // fails for a symlink loop
    if (error && error != std::errc::no_such_file_or_directory)
      throw FileError(error, "write", path_text);
    if (!error && !fs::is_regular_file(status)) break;
    if (!fs::is_symlink(path, error)) return path;
    path = fs::canonical(path.parent_path()) / fs::read_symlink(path);
  }
  return std::nullopt;
}

}  // namespace

FileError::FileError(int error_number, const char* action, const std::string& path)
    : std::system_error(error_number, std::generic_category(),
                        concat("cannot ", action, " ", path)),
      path_(path) {}

FileError::FileError(std::error_code error, const char* action, const std::string& path)
    : FileError(error.default_error_condition().category() == std::generic_category()
                    ? error.default_error_condition().value()
                    : EIO,
                action, path) {}

std::string make_temporary_path(const std::string& directory) {
  std::random_device random;
  return platform::format_path(platform::parse_path(directory) /
                               concat('.', random(), random(), ".tmp"));
}

AtomicFileWriter::AtomicFileWriter(std::string path, std::function<void()> check_signals)
    : path_(std::move(path)), check_signals_(std::move(check_signals)) {
  const std::optional<fs::path> target = find_replaceable_file(path_);
  if (target) {
    target_path_ = platform::format_path(*target);
    temporary_path_ = make_temporary_path(platform::format_path(target->parent_path()));
  }
  while (true) {
    descriptor_ = target ? platform::create_replacement_file(temporary_path_, target_path_)
                         : platform::open_stream(path_);
    if (descriptor_ >= 0) return;
    check_errno(errno == EINTR, "write", path_);
    check_signals_();
  }
}

AtomicFileWriter::~AtomicFileWriter() {
  if (descriptor_ >= 0) platform::close_file(descriptor_);
  if (!temporary_path_.empty()) platform::remove_file(temporary_path_);
}

void AtomicFileWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ptrdiff_t written_size = platform::write_bytes(descriptor_, bytes);
    check_errno(written_size >= 0 || errno == EINTR, "write", path_);
    if (written_size > 0) bytes.remove_prefix(written_size);
    if (!bytes.empty()) check_signals_();
  }
}

void AtomicFileWriter::commit() {
  const bool is_direct = temporary_path_.empty();
  check_errno(is_direct || platform::sync_file(descriptor_), "write", path_);
  check_errno(platform::close_file(std::exchange(descriptor_, -1)), "write", path_);
  if (is_direct) return;
  check_errno(platform::rename_file(temporary_path_, target_path_), "write", path_);
  temporary_path_.clear();
}

std::string read_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(platform::open_for_reading(path), std::fclose);
  check_errno(file != nullptr, "read", path);
  std::string bytes(fs::file_size(platform::parse_path(path)), '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  check_errno(std::ferror(file.get()) == 0, "read", path);
  return bytes;
}

void replace_file(const std::string& path, std::string_view bytes) {
  AtomicFileWriter writer(path);
  writer.write(bytes);
  writer.commit();
}

}  // namespace gbdt
