// The file in which a fit saves its trees: an append-only log of records, each with a key and a
// checksum. A truncated or corrupt record ends the log.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace gbdt {

// Thread-safe. Every failure throws FileError.
class CheckpointFile {
 public:
  // Opens or creates a file in `directory` that is named after `fingerprint`, and locks it. A
  // concurrent fit with the same fingerprint gets another file.
  CheckpointFile(const std::string& directory, uint64_t fingerprint, double interval_seconds);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;
  // Writes the buffered records, so that an interrupted fit loses none.
  ~CheckpointFile();

  uint64_t fingerprint() const { return fingerprint_; }

  // Searches the records that the file had when it was opened.
  std::optional<std::string_view> find_record(uint64_t key) const;
  // Buffers the record, and writes the buffer if the interval has passed since the last write.
  void append_record(uint64_t key, std::string_view payload);
  // Deletes the file, once the fit is complete.
  void remove_file();

 private:
  using Clock = std::chrono::steady_clock;

  bool try_open_file();
  void read_records();
  bool try_flush_buffer();

  uint64_t fingerprint_;
  std::chrono::duration<double> interval_;
  std::string path_;
  int descriptor_ = -1;
  std::string initial_contents_;
  std::unordered_map<uint64_t, std::string_view> payloads_;  // views of `initial_contents_`

  std::mutex mutex_;  // guards the members below
  std::string buffer_;
  Clock::time_point flush_time_ = Clock::now();
};

}  // namespace gbdt
