// Serializes messages between processes that run the same build. Unlike the model file, this format
// is unversioned and is never stored.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/error.hpp"

namespace gbdt {

template <class T>
concept TriviallyCopyable = std::is_trivially_copyable_v<T>;

class MessageWriter {
 public:
  // T is trivially copyable, or a container of values that can be written.
  template <class T>
  void write(const T& value) {
    if constexpr (TriviallyCopyable<T>) {
      write_bytes(&value, sizeof value);
    } else {
      write(value.size());
      if constexpr (TriviallyCopyable<typename T::value_type>) {
        write_bytes(value.data(), value.size() * sizeof value[0]);
      } else {
        for (const auto& element : value) write(element);
      }
    }
  }

  // The archive interface of model/fields.hpp.
  void operator()(const char* /*name*/, const auto& value) { write(value); }

  std::string bytes;

 private:
  void write_bytes(const void* data, size_t byte_count) {
    if (byte_count > 0) bytes.append(static_cast<const char*>(data), byte_count);
  }
};

class MessageReader {
 public:
  explicit MessageReader(std::string_view message) : remaining_(message) {}

  bool is_at_end() const { return remaining_.empty(); }

  template <class T>
  T read() {
    T value{};
    if constexpr (TriviallyCopyable<T>) {
      read_bytes(&value, sizeof value);
    } else {
      value.resize(read<size_t>());
      if constexpr (TriviallyCopyable<typename T::value_type>) {
        read_bytes(value.data(), value.size() * sizeof value[0]);
      } else {
        for (auto& element : value) element = read<typename T::value_type>();
      }
    }
    return value;
  }

  template <class T>
  void operator()(const char* /*name*/, T& value) {
    value = read<T>();
  }

 private:
  void read_bytes(void* data, size_t byte_count) {
    if (byte_count > remaining_.size()) {
      throw std::runtime_error(concat("truncated worker message: expected ", byte_count,
                                      " bytes, but ", remaining_.size(), " remain"));
    }
    if (byte_count > 0) std::memcpy(data, remaining_.data(), byte_count);
    remaining_.remove_prefix(byte_count);
  }

  std::string_view remaining_;
};

}  // namespace gbdt
