// Free text as hashed n-grams, which is the only representation of text in a model.
//
// A token is a run of letters and digits in lower case, one punctuation mark or symbol, or one
// character of a script that is written without spaces. The n-grams are the tokens and each pair
// of adjacent tokens. The hash function is part of the model format.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/types.hpp"

namespace gbdt {

// Tokens after this many are ignored, so that predicting one row needs no allocation.
inline constexpr size_t kMaxTokenCount = 4096;
inline constexpr size_t kMaxNgramCount = 2 * kMaxTokenCount;

// For each of several strings, the 31-bit hashes of its n-grams in ascending order, with repeats.
class NgramLists {
 public:
  size_t size() const { return offsets_.size() - 1; }

  std::span<const uint32_t> operator[](size_t index) const {
    return std::span(hashes_).subspan(offsets_[index], offsets_[index + 1] - offsets_[index]);
  }

  void append_text(std::string_view utf8_text);
  void append_hashes(std::span<const uint32_t> hashes);

  // Removes every list. Afterwards, appending one string does not allocate.
  void reset();

 private:
  std::vector<uint32_t> hashes_;
  std::vector<size_t> offsets_{0};
};

inline size_t count_tokens(std::span<const uint32_t> ngrams) { return (ngrams.size() + 1) / 2; }

// The values of a text column are indices into its NgramLists, or NaN if missing.
using TextColumns = std::map<ColumnIndex, std::shared_ptr<const NgramLists>>;

}  // namespace gbdt
