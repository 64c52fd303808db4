// The exceptions that the core throws, and message formatting. Each binding translates these
// exceptions to the error types of its language.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gbdt {

// Parts of a throw_input_error message that locate the error. A binding reads them as fields, and
// may replace their text, for example a row index with a line number.

// The name of the invalid argument or parameter. It must start the message.
struct ErrorArgument {
  std::string_view name;
};

struct ErrorRow {
  size_t index;
};

// See Schema::make_error_column.
struct ErrorColumn {
  size_t index;
  std::string description;
};

// The text "the model", which an estimator replaces with its class name.
struct ErrorModelName {};

struct MessagePart {
  enum class Kind : uint8_t { text, argument, row, column, model_name };

  Kind kind = Kind::text;
  std::string text{};
  std::optional<size_t> index{};  // of a row or a column
};

// Invalid data, an invalid parameter or an invalid model file. The message names the cause.
class InputError : public std::invalid_argument {
 public:
  explicit InputError(std::vector<MessagePart> parts);

  // what() is the concatenation of their texts.
  const std::vector<MessagePart>& parts() const { return *parts_; }

  // Each is std::nullopt unless the message has a part of that kind.
  std::optional<std::string_view> argument() const;
  std::optional<size_t> row_index() const;
  std::optional<size_t> column_index() const;

 private:
  const MessagePart* find_part(MessagePart::Kind kind) const;

  // Shared, because copying an exception must not throw.
  std::shared_ptr<const std::vector<MessagePart>> parts_;
};

// Thrown when `time_limit` expires. A fit that has a partial result to return catches it.
struct DeadlineExceeded : std::exception {};

// `time_limit` expired before there was a partial result to return.
class TimeoutError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An allocation that was rejected in advance, because it would exceed the memory limit.
class OutOfMemoryError : public std::bad_alloc {
 public:
  explicit OutOfMemoryError(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // copies without throwing, as an exception must
};

// A type-erased reference to a value that std::ostream can format, or to one of the Error* structs
// above. It keeps the formatting code out of each instantiation of concat and throw_input_error.
class MessageValue {
 public:
  template <class T>
  explicit MessageValue(const T& value) : address_(&value), write_(write_value<T>) {}
  explicit MessageValue(const char* text) : address_(text), write_(write_text) {}
  explicit MessageValue(const ErrorArgument& argument)
      : address_(&argument), kind_(MessagePart::Kind::argument) {}
  explicit MessageValue(const ErrorRow& row) : address_(&row), kind_(MessagePart::Kind::row) {}
  explicit MessageValue(const ErrorColumn& column)
      : address_(&column), kind_(MessagePart::Kind::column) {}
  explicit MessageValue(const ErrorModelName& model_name)
      : address_(&model_name), kind_(MessagePart::Kind::model_name) {}

  void write(std::ostream& stream) const;
  MessagePart make_part() const;

 private:
  template <class T>
  static void write_value(std::ostream& stream, const void* address) {
    stream << *static_cast<const T*>(address);
  }
  static void write_text(std::ostream& stream, const void* address);

  const void* address_;
  void (*write_)(std::ostream&, const void*) = nullptr;  // null unless `kind_` is text
  MessagePart::Kind kind_ = MessagePart::Kind::text;
};

std::string join_message_values(std::initializer_list<MessageValue> values);
[[noreturn]] void throw_message_values(std::initializer_list<MessageValue> values);

template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_message_values({MessageValue(parts)...});
}

// Returns the shortest decimal string that parses back to `value`.
inline std::string format_shortest(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

// It is not inlined, so that a check adds little code to a loop over rows.
template <class... Parts>
[[noreturn, gnu::noinline]] void throw_input_error(const Parts&... parts) {
  throw_message_values({MessageValue(parts)...});
}

}  // namespace gbdt
