// The archives that write and read a model's fields in the binary format of docs/format.md.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>

#include "model/fields.hpp"

namespace gbdt {

static_assert(std::endian::native == std::endian::little);

// A numeric array is stored in the first of these types that represents all its values exactly.
using ArrayStorageType = std::variant<uint8_t, int8_t, uint16_t, int16_t, int32_t, float, double>;

class ModelWriter {
 public:
  void operator()(const char* /*name*/, const auto& value) { write_value(value); }

  template <Arithmetic T>
  void write_fixed(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::string bytes;

 private:
  void write_varint(uint64_t value) {
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    bytes += static_cast<char>(value);
  }

  template <class T>
  void write_value(const T& value) {
    if constexpr (Arithmetic<T> && sizeof(T) == 8) {
      write_fixed(value);
    } else if constexpr (Arithmetic<T> || std::is_enum_v<T>) {
      write_varint(static_cast<uint64_t>(value));
    } else {
      visit_fields(*this, value);
    }
  }

  void write_value(const std::string& value) {
    write_varint(value.size());
    bytes += value;
  }

  template <class T>
  void write_value(const std::vector<T>& values) {
    write_varint(values.size());
    if constexpr (Arithmetic<T>) {
      if (!values.empty()) write_packed_array(values);
    } else {
      for (const T& value : values) write_value(value);
    }
  }

  template <class... Alternatives>
  void write_value(const std::variant<Alternatives...>& value) {
    write_varint(value.index());
    std::visit([this](const auto& alternative) { this->write_value(alternative); }, value);
  }

  template <class Stored>
  static bool is_representable(double value) {
    if (value >= std::numeric_limits<Stored>::lowest() &&
        value <= std::numeric_limits<Stored>::max()) {
      const auto round_trip = static_cast<double>(static_cast<Stored>(value));
      return std::bit_cast<uint64_t>(value) == std::bit_cast<uint64_t>(round_trip);
    }
    return std::is_floating_point_v<Stored> && std::isinf(value);
  }

  template <size_t TypeIndex = 0, class T>
  void write_packed_array(const std::vector<T>& values) {
    using Stored = std::variant_alternative_t<TypeIndex, ArrayStorageType>;
    if constexpr (TypeIndex + 1 < std::variant_size_v<ArrayStorageType>) {
      if (!std::ranges::all_of(values, [](T value) { return is_representable<Stored>(value); })) {
        write_packed_array<TypeIndex + 1>(values);
        return;
      }
    }
    write_varint(TypeIndex);
    const std::vector<Stored> stored(values.begin(), values.end());
    bytes.append(reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored));
  }
};

// Never reads out of bounds, and allocates only in proportion to the bytes it has read.
class ModelReader {
 public:
  explicit ModelReader(std::string_view bytes) : remaining_(bytes) {}

  void operator()(const char* /*name*/, auto& value) { read_value(value); }

  template <Arithmetic T>
  T read_fixed() {
    return load_unaligned<T>(&read_bytes(sizeof(T)).front());
  }

  bool is_at_end() const { return remaining_.empty(); }

  uint32_t version = kFormatVersion;  // the format version of the file

 private:
  template <Arithmetic T>
  static T load_unaligned(const char* bytes) {
    T value{};
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  std::string_view read_bytes(uint64_t element_count, size_t element_size = 1) {
    require_valid(element_count <= remaining_.size() / element_size, "the data is truncated");
    const std::string_view bytes = remaining_.substr(0, element_count * element_size);
    remaining_.remove_prefix(bytes.size());
    return bytes;
  }

  uint64_t read_varint() {
    uint64_t value = 0;
    for (size_t shift = 0;; shift += 7) {
      require_valid(shift < 63, "a variable-length integer exceeds 63 bits");
      const auto byte = read_fixed<uint8_t>();
      value |= uint64_t{byte & 127U} << shift;
      if (byte < 128) return value;
    }
  }

  template <class T>
  void read_value(T& value) {
    if constexpr (Arithmetic<T> && sizeof(T) == 8) {
      value = read_fixed<T>();
    } else if constexpr (Arithmetic<T>) {
      value = convert_exactly<T>(static_cast<double>(read_varint()));
    } else if constexpr (std::is_enum_v<T>) {
      const uint64_t index = read_varint();
      require_valid(index < get_enum_names(value).size(), "an enum value is unknown");
      value = static_cast<T>(index);
    } else {
      visit_fields(*this, value);
    }
  }

  void read_value(std::string& value) { value = read_bytes(read_varint()); }

  template <class T>
  void read_value(std::vector<T>& values) {
    const uint64_t count = read_varint();
    if constexpr (Arithmetic<T>) {
      ArrayStorageType storage_type;
      if (count > 0) {
        emplace_alternative(storage_type, read_varint(),
                            [&](auto type_tag) { read_packed_array(type_tag, count, values); });
      }
    } else {
      values.reserve(std::min<uint64_t>(count, remaining_.size() / sizeof(T)));
      for (uint64_t i = 0; i < count; ++i) read_value(values.emplace_back());
    }
  }

  template <class... Alternatives>
  void read_value(std::variant<Alternatives...>& value) {
    emplace_alternative(value, read_varint(),
                        [this](auto& alternative) { this->read_value(alternative); });
  }

  template <class Stored, class T>
  void read_packed_array(Stored /*type_tag*/, uint64_t count, std::vector<T>& values) {
    const char* bytes = read_bytes(count, sizeof(Stored)).data();
    values.resize(count);
    for (size_t i = 0; i < count; ++i)
      values[i] = convert_exactly<T>(load_unaligned<Stored>(bytes + i * sizeof(Stored)));
  }

  std::string_view remaining_;
};

}  // namespace gbdt
