// A platform-independent hash of a number or a string.
#pragma once

#include <bit>
#include <cstring>

#include "data/category.hpp"
#include "runtime/random.hpp"

namespace gbdt {

inline uint64_t hash_value(const CategoryView& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return derive_seed(std::bit_cast<uint64_t>(get_numeric_value(value)), 0);
  uint64_t hash = text->size();
  for (size_t offset = 0; offset < text->size(); offset += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text->data() + offset, std::min<size_t>(8, text->size() - offset));
    hash = derive_seed(hash, word);
  }
  return derive_seed(hash, 1);
}

}  // namespace gbdt
