#include "runtime/error.hpp"

#include <algorithm>
#include <locale>
#include <sstream>

namespace gbdt {
namespace {

std::string join_message_parts(const std::vector<MessagePart>& parts) {
  std::string message;
  for (const MessagePart& part : parts) message += part.text;
  return message;
}

}  // namespace

InputError::InputError(std::vector<MessagePart> parts)
    : std::invalid_argument(join_message_parts(parts)),
      parts_(std::make_shared<const std::vector<MessagePart>>(std::move(parts))) {}

std::optional<std::string_view> InputError::argument() const {
  const MessagePart* part = find_part(MessagePart::Kind::argument);
  if (part == nullptr) return std::nullopt;
  return part->text;
}

std::optional<size_t> InputError::row_index() const {
  const MessagePart* part = find_part(MessagePart::Kind::row);
  return part != nullptr ? part->index : std::nullopt;
}

std::optional<size_t> InputError::column_index() const {
  const MessagePart* part = find_part(MessagePart::Kind::column);
  return part != nullptr ? part->index : std::nullopt;
}

const MessagePart* InputError::find_part(MessagePart::Kind kind) const {
  const auto part = std::ranges::find(*parts_, kind, &MessagePart::kind);
  return part != parts_->end() ? &*part : nullptr;
}

void MessageValue::write_text(std::ostream& stream, const void* address) {
  stream << static_cast<const char*>(address);
}

void MessageValue::write(std::ostream& stream) const {
  if (kind_ == MessagePart::Kind::text) {
    write_(stream, address_);
  } else {
    stream << make_part().text;
  }
}

MessagePart MessageValue::make_part() const {
  switch (kind_) {
    case MessagePart::Kind::argument:
      return {.kind = kind_,
              .text = std::string(static_cast<const ErrorArgument*>(address_)->name)};
    case MessagePart::Kind::row: {
      const size_t index = static_cast<const ErrorRow*>(address_)->index;
      return {.kind = kind_, .text = std::to_string(index), .index = index};
    }
    case MessagePart::Kind::column: {
      const auto& column = *static_cast<const ErrorColumn*>(address_);
      return {.kind = kind_, .text = column.description, .index = column.index};
    }
    case MessagePart::Kind::model_name:
      return {.kind = kind_, .text = "the model"};
    case MessagePart::Kind::text:
      break;
  }
  return {.text = join_message_values({*this})};
}

std::string join_message_values(std::initializer_list<MessageValue> values) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  for (const MessageValue& value : values) value.write(stream);
  return std::move(stream).str();
}

void throw_message_values(std::initializer_list<MessageValue> values) {
  std::vector<MessagePart> parts;
  parts.reserve(values.size());
  for (const MessageValue& value : values) parts.push_back(value.make_part());
  throw InputError(std::move(parts));
}

}  // namespace gbdt
