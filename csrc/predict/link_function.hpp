// Converts raw scores to predictions, and matches offset columns to raw scores.
#pragma once

#include <cstddef>
#include <span>

#include "model/model.hpp"

namespace gbdt {

// Applies the link in place. values[k * row_count + i] is raw score k of row i on entry, and output
// k on return. `row_count` is at most kBlockRows. Writes may extend to the end of a SIMD vector.
void apply_link(LinkKind kind, size_t score_count, size_t row_count, double* values);

// Throws InputError unless `offset_count` is 0, 1 or `score_count`.
void check_offset_count(size_t offset_count, size_t score_count);

// Returns the offsets of one raw score. A single column applies to every score, except that under
// LinkKind::mean_and_std it applies only to the mean.
Column select_offset_column(std::span<const Column> offsets, LinkKind kind, size_t score_index);

}  // namespace gbdt
