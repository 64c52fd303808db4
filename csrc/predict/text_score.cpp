#include "predict/text_score.hpp"

namespace gbdt {

void compute_text_scores(const TextScoreNode& node, std::span<const uint32_t> ngrams, double* out,
                         size_t stride) {
  const size_t score_count = node.score_count;
  for (size_t k = 0; k < score_count; ++k) out[k * stride] = 0;
  double squared_norm = 0;
  for_each_term(ngrams, node.vocabulary, [&](size_t term, double frequency) {
    const double value = frequency * node.idf[term];
    squared_norm += value * value;
    for (size_t k = 0; k < score_count; ++k)
      out[k * stride] += value * node.weights[term * score_count + k];
  });
  for (size_t k = 0; squared_norm > 0 && k < score_count; ++k)
    out[k * stride] /= std::sqrt(squared_norm);
  out[score_count * stride] = static_cast<double>(count_tokens(ngrams));
}

}  // namespace gbdt
