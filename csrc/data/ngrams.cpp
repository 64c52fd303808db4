#include "data/ngrams.hpp"

#include <algorithm>
#include <bit>

#include "runtime/random.hpp"

namespace gbdt {
namespace {

enum class CharacterClass : uint8_t { separator, letter, single_token };

// Removes and returns the first code point of `text`. Invalid UTF-8 yields an arbitrary value.
uint32_t pop_code_point(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::clamp<size_t>(std::countl_one(lead), 1, text.size());
  uint32_t code_point = length == 1 ? lead : lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) code_point = code_point << 6 | (text[i] & 0x3FU);
  text.remove_prefix(length);
  return code_point;
}

// Converts ASCII, Latin-1, Greek and Cyrillic capitals, independently of the locale.
uint32_t convert_to_lower_case(uint32_t code_point) {
  const auto is_within = [=](uint32_t first, uint32_t last) {
    return code_point >= first && code_point <= last;
  };
  if (is_within('A', 'Z') || (is_within(0xC0, 0xDE) && code_point != 0xD7) ||
      is_within(0x391, 0x3A9) || is_within(0x410, 0x42F))
    return code_point + 0x20;
  return is_within(0x400, 0x40F) ? code_point + 0x50 : code_point;
}

CharacterClass classify_character(uint32_t lower_case) {
  const auto is_within = [=](uint32_t first, uint32_t last) {
    return lower_case >= first && lower_case <= last;
  };
  if (is_within('a', 'z') || is_within('0', '9')) return CharacterClass::letter;
  if (lower_case <= ' ' || lower_case == 0xA0 || lower_case == 0x3000)
    return CharacterClass::separator;
  const bool is_unspaced_script = is_within(0xE00, 0xEFF);  // Thai and Lao
  // Code points from U+2000 are punctuation, symbols, CJK and emoji.
  return is_within(0xC0, 0x1FFF) && !is_unspaced_script ? CharacterClass::letter
                                                        : CharacterClass::single_token;
}

}  // namespace

void NgramLists::append_text(std::string_view utf8_text) {
  constexpr uint64_t kFnvPrime = 0x100000001B3;
  uint64_t previous_token = 0;
  uint64_t token = 0;  // 0 until it has a character
  size_t token_count = 0;
  const auto end_token = [&] {
    if (token == 0 || token_count == kMaxTokenCount) return;
    hashes_.push_back(derive_seed(token, 0) >> 33);
    if (token_count++ > 0) hashes_.push_back(derive_seed(token, previous_token) >> 33);
    previous_token = token;
    token = 0;
  };
  while (!utf8_text.empty() && token_count < kMaxTokenCount) {
    const uint32_t character = convert_to_lower_case(pop_code_point(utf8_text));
    const CharacterClass character_class = classify_character(character);
    if (character_class != CharacterClass::letter) end_token();
    if (character_class != CharacterClass::separator) token = (token ^ character) * kFnvPrime;
    if (character_class == CharacterClass::single_token) end_token();
  }
  end_token();
  std::sort(hashes_.begin() + static_cast<ptrdiff_t>(offsets_.back()), hashes_.end());
  offsets_.push_back(hashes_.size());
}

void NgramLists::append_hashes(std::span<const uint32_t> hashes) {
  hashes_.insert(hashes_.end(), hashes.begin(), hashes.end());
  offsets_.push_back(hashes_.size());
}

void NgramLists::reset() {
  hashes_.clear();
  hashes_.reserve(kMaxNgramCount);
  offsets_.reserve(2);
  offsets_.resize(1);
}

}  // namespace gbdt
