// The version of the model format, and helpers for the visit_fields overloads.
#pragma once

#include <cstdint>
#include <type_traits>

namespace gbdt {

inline constexpr uint32_t kFormatVersion = 2;

template <class Value, class T>
concept MaybeConst = std::is_same_v<std::remove_const_t<Value>, T>;

// Returns whether `archive` has the fields that `version` added. Only the reader of an older file
// lacks them.
bool has_version(const auto& archive, uint32_t version) {
  if constexpr (requires { archive.version; }) return archive.version >= version;
  return true;
}

}  // namespace gbdt
