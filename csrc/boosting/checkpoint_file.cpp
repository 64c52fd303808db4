#include "boosting/checkpoint_file.hpp"

#include <cerrno>
#include <filesystem>

#include "distributed/wire_format.hpp"
#include "runtime/crc32.hpp"
#include "runtime/file_io.hpp"
#include "runtime/platform.hpp"

namespace gbdt {
namespace {

// A record is this header, the payload, and the CRC-32 of both.
struct RecordHeader {
  uint64_t key;
  uint64_t payload_size;
};

constexpr size_t kRecordOverhead = sizeof(RecordHeader) + sizeof(uint32_t);

}  // namespace

CheckpointFile::CheckpointFile(const std::string& directory, uint64_t fingerprint,
                               double interval_seconds)
    : fingerprint_(fingerprint), interval_(interval_seconds) {
  const std::filesystem::path directory_path = platform::parse_path(directory);
  std::error_code error;
  std::filesystem::create_directories(directory_path, error);
  if (error) throw FileError(error, "create the checkpoint directory", directory);
  // The path is absolute, because a callback may change the working directory.
  const std::string prefix =
      platform::format_path(std::filesystem::absolute(directory_path) / "gbdt-");
  size_t file_index = 0;
  do {
    path_ = concat(prefix, fingerprint, '-', file_index++, ".checkpoint");
  } while (!try_open_file());
  try {
    read_records();
  } catch (...) {
    platform::close_file(descriptor_);
    throw;
  }
}

CheckpointFile::~CheckpointFile() {
  try_flush_buffer();
  platform::close_file(descriptor_);
}

// Returns false if another fit has locked or just deleted the file. On a file system without locks,
// concurrent fits may damage each other's records, which the checksums then reject.
bool CheckpointFile::try_open_file() {
  descriptor_ = platform::open_locked_file(path_);
  if (descriptor_ < 0 && errno != EWOULDBLOCK) throw FileError(errno, "write", path_);
  return descriptor_ >= 0;
}

void CheckpointFile::read_records() {
  initial_contents_ = read_file(path_);
  std::string_view remaining = initial_contents_;
  while (remaining.size() >= kRecordOverhead) {
    const auto header = MessageReader(remaining).read<RecordHeader>();
    if (header.payload_size > remaining.size() - kRecordOverhead) break;
    const std::string_view record = remaining.substr(0, sizeof header + header.payload_size);
    if (MessageReader(remaining.substr(record.size())).read<uint32_t>() != compute_crc32(record))
      break;
    payloads_[header.key] = record.substr(sizeof header);
    remaining.remove_prefix(kRecordOverhead + header.payload_size);
  }
  if (!platform::truncate_file(descriptor_, initial_contents_.size() - remaining.size()))
    throw FileError(errno, "write", path_);
}

std::optional<std::string_view> CheckpointFile::find_record(uint64_t key) const {
  const auto entry = payloads_.find(key);
  return entry == payloads_.end() ? std::nullopt : std::optional(entry->second);
}

void CheckpointFile::append_record(uint64_t key, std::string_view payload) {
  MessageWriter record;
  record.write(RecordHeader{key, payload.size()});
  record.bytes += payload;
  record.write(compute_crc32(record.bytes));
  const std::scoped_lock lock(mutex_);
  buffer_ += record.bytes;
  if (Clock::now() - flush_time_ < interval_) return;
  if (!try_flush_buffer()) throw FileError(errno, "write", path_);
  flush_time_ = Clock::now();
}

// Returns false and sets errno on failure.
bool CheckpointFile::try_flush_buffer() {
  if (buffer_.empty()) return true;
  while (!buffer_.empty()) {
    const ptrdiff_t written_size = platform::write_bytes(descriptor_, buffer_);
    if (written_size < 0 && errno != EINTR) return false;
    if (written_size > 0) buffer_.erase(0, written_size);
  }
  return platform::sync_file(descriptor_);
}

void CheckpointFile::remove_file() {
  const std::scoped_lock lock(mutex_);
  buffer_.clear();
  // A failure leaves a harmless file, and must not discard the model.
  platform::remove_file(path_);
}

}  // namespace gbdt
