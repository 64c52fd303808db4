// Tests the operating-system calls, through their callers where they have one.
#include <doctest/doctest.h>

#include <cerrno>
#include <thread>

#include "boosting/checkpoint_file.hpp"
#include "data/zone_database.hpp"
#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"
#include "support/temporary_directory.hpp"

namespace gbdt::testing {
namespace {

// A text-mode file would translate the line ends, and stop at the Ctrl+Z.
constexpr std::string_view kBinaryContents = "a\nb\r\n\x1A\xFF";

// Returns the errno value of the FileError that `body` throws, or 0.
template <class Body>
int catch_error_number(const Body& body) {
  try {
    body();
  } catch (const FileError& error) {
    return error.code().value();
  }
  return 0;
}

TEST_CASE("AtomicFileWriter replaces a file with a UTF-8 path only on commit") {
  const TemporaryDirectory directory;
  const std::string path = directory.path() + "/ü.bin";
  replace_file(path, "old");
  CHECK(std::filesystem::exists(std::u8string(path.begin(), path.end())));
  AtomicFileWriter(path).write("abandoned");
  CHECK(read_file(path) == "old");
  replace_file(path, kBinaryContents);
  CHECK(read_file(path) == kBinaryContents);
  CHECK(directory.count_entries() == 1);
}

TEST_CASE("File errors have errno values") {
  const TemporaryDirectory directory;
  const std::string missing_path = directory.path() + "/missing/file";
  CHECK(catch_error_number([&] { read_file(missing_path); }) == ENOENT);
  CHECK(catch_error_number([&] { replace_file(missing_path, "x"); }) == ENOENT);
  CHECK(catch_error_number([&] { replace_file("", "x"); }) == ENOENT);
  CHECK(catch_error_number([&] { replace_file(directory.path(), "x"); }) != 0);
}

#ifdef _WIN32
TEST_CASE("AtomicFileWriter writes to NUL directly, and rejects invalid UTF-8") {
  CHECK(catch_error_number([] { replace_file("NUL", "x"); }) == 0);
  CHECK(catch_error_number([] { replace_file("\xFF", "x"); }) == EILSEQ);
}
#endif

TEST_CASE("CheckpointFile locks its file, drops a partial record and appends after it") {
  const TemporaryDirectory directory;
  CheckpointFile(directory.path(), 7, 0).append_record(1, kBinaryContents);
  const std::string path = directory.path() + "/gbdt-7-0.checkpoint";
  replace_file(path, read_file(path) + "partial");
  CheckpointFile(directory.path(), 7, 0).append_record(2, "second");
  {
    CheckpointFile file(directory.path(), 7, 0);
    CHECK(file.find_record(1) == kBinaryContents);
    CHECK(file.find_record(2) == "second");
    CheckpointFile concurrent_file(directory.path(), 7, 0);
    CHECK_FALSE(concurrent_file.find_record(1));
    CHECK(directory.count_entries() == 2);
    file.remove_file();
    concurrent_file.remove_file();
  }
  CHECK(directory.count_entries() == 0);
}

TEST_CASE("find_tzif_file searches the fallback directory, and rejects an absolute name") {
  const TemporaryDirectory directory;
  replace_file(directory.path() + "/Test_Zone", "contents");
  CHECK_THROWS_AS(find_tzif_file("Test_Zone"), InputError);
  set_fallback_zone_directory(platform::parse_path(directory.path()));
  CHECK(read_file(find_tzif_file("Test_Zone")) == "contents");
  CHECK_THROWS_AS(find_tzif_file(directory.path() + "/Test_Zone"), InputError);
  set_fallback_zone_directory({});
}

TEST_CASE("The system's resource limits are in plausible ranges") {
  CHECK(get_available_cpu_count() >= 1);
  CHECK(get_available_cpu_count() <= std::thread::hardware_concurrency());
  CHECK(get_memory_limit_bytes() > 0x1p26);
  CHECK(get_memory_limit_bytes() < 0x1p50);
  CHECK(get_l1_cache_bytes() >= 8 << 10);
  CHECK(get_l1_cache_bytes() <= 1 << 20);
}

}  // namespace
}  // namespace gbdt::testing
