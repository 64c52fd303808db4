// Version numbers, exception translation and gbdt_options.
#include <string_view>
#include <system_error>

#include "backend/cuda/device.hpp"
#include "c_api/handles.hpp"

namespace gbdt::c_api {
namespace {

constexpr int kMaxThreadCount = 1024;

struct CancelledError : std::exception {
  const char* what() const noexcept override { return "the call was cancelled"; }
};

gbdt_status write_error(gbdt_status status, std::string_view message, gbdt_error* error) {
  if (error == nullptr) return status;
  size_t size = std::min(message.size(), sizeof error->message - 1);
  // Truncate at a UTF-8 character boundary.
  while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80) --size;
  error->message[message.copy(error->message, size)] = '\0';
  return status;
}

}  // namespace

gbdt_status translate_exception(gbdt_error* error) noexcept {
  try {
    throw;
  } catch (const InputError& exception) {
    return write_error(GBDT_INVALID_INPUT, exception.what(), error);
  } catch (const OutOfMemoryError& exception) {
    return write_error(GBDT_OUT_OF_MEMORY, exception.what(), error);
  } catch (const std::bad_alloc&) {
    return write_error(GBDT_OUT_OF_MEMORY, "out of memory", error);
  } catch (const CancelledError& exception) {
    return write_error(GBDT_CANCELLED, exception.what(), error);
  } catch (const TimeoutError& exception) {
    return write_error(GBDT_TIMED_OUT, exception.what(), error);
  } catch (const cuda::DeviceError& exception) {
    return write_error(GBDT_SYSTEM_ERROR, exception.what(), error);
  } catch (const std::system_error& exception) {
    return write_error(GBDT_SYSTEM_ERROR, exception.what(), error);
  } catch (const std::exception& exception) {
    return write_error(GBDT_INTERNAL_ERROR, exception.what(), error);
  } catch (...) {
    return write_error(GBDT_INTERNAL_ERROR, "a callback threw an exception", error);
  }
}

long long get_n_jobs(const gbdt_options* options) {
  if (options == nullptr || options->threads == 0) return 1;
  if (options->threads < -1 || options->threads > kMaxThreadCount)
    throw_input_error("threads must be from -1 to ", kMaxThreadCount, ", not ", options->threads);
  return options->threads;
}

ThreadPool::CancellationCallback make_cancellation_callback(const gbdt_options* options) {
  if (options == nullptr || options->cancel == nullptr) return {};
  const auto callback = [options] {
    if (options->cancel(options->context) != 0) throw CancelledError();
  };
  callback();  // so that a call that is already cancelled does not start
  return callback;
}

}  // namespace gbdt::c_api

int gbdt_abi_version() { return GBDT_ABI_VERSION; }
const char* gbdt_version() { return GBDT_VERSION; }
