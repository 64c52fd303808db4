// Computes the tf-idf vector of a string and its linear scores.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "model/model.hpp"
#include "runtime/binary_search.hpp"

namespace gbdt {

// Calls visit(index in `vocabulary`, term frequency) for each distinct n-gram that is in
// `vocabulary`. Both spans are sorted. The frequency is the square root of the n-gram's count.
template <class Visit>
void for_each_term(std::span<const uint32_t> ngrams, std::span<const uint32_t> vocabulary,
                   const Visit& visit) {
  if (vocabulary.empty()) return;
  for (size_t begin = 0, end = 0; begin < ngrams.size(); begin = end) {
    while (end < ngrams.size() && ngrams[end] == ngrams[begin]) ++end;
    const size_t index =
        find_last_true(vocabulary.size(), [&](size_t i) { return vocabulary[i] <= ngrams[begin]; });
    if (vocabulary[index] == ngrams[begin]) visit(index, std::sqrt(end - begin));
  }
}

// Writes output k of the node to out[k * stride].
void compute_text_scores(const TextScoreNode& node, std::span<const uint32_t> ngrams, double* out,
                         size_t stride);

}  // namespace gbdt
