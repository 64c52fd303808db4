// The regression targets of target encoding and text scores: the weighted gradients and hessians of
// the loss at the base scores. Each output is scaled so that its absolute gradients sum to 1 and
// its hessians sum to 1.
//
// Every tree searches every encoded feature, so one feature per output would make the cost
// quadratic in the class count. Many outputs are therefore projected onto a few random directions.
#pragma once

#include "loss/loss.hpp"

namespace gbdt {

constexpr size_t get_encoding_width(size_t output_count) {
  constexpr size_t kMaxExactWidth = 12;
  constexpr size_t kProjectedWidth = 8;
  return output_count <= kMaxExactWidth ? output_count : kProjectedWidth;
}

struct EncodingTargets {
  ScoreMatrix gradients;  // both have get_encoding_width() outputs
  ScoreMatrix hessians;
};

// `loss` must be prepared at `base_scores`. Collective.
EncodingTargets compute_encoding_targets(const Loss& loss, const ScoreMatrix& base_scores,
                                         ThreadPool& pool);

}  // namespace gbdt
