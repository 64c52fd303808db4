// Winsorizes a regression target so that a few outliers cannot dominate the loss, while preserving
// the mean of the target.
#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "data/label_info.hpp"

namespace gbdt {

// Maps a label to clamp(label, center - limit, center + limit) * factor + shift. The limit is
// `max_distance` for a row of at least the geometric mean weight, and grows in inverse proportion
// to the weight below that.
struct LabelClip {
  double center = 0;
  double max_distance = HUGE_VAL;
  double factor = 1;
  double shift = 0;
};

// Writes one value to `out` for each row of `block`.
using BlockFunction = std::function<void(IndexRange block, double* out)>;

// All the functions below are collective.

// Returns the largest cap such that no capped value contributes more than 1 / `min_row_count` of
// the capped sum of squares. Returns infinity if no value exceeds that cap, or if the cap would be
// 0. `compute_values` must write non-negative values.
double find_dominance_cap(const LabelInfo& label_info, double min_row_count,
                          const BlockFunction& compute_values, ThreadPool& pool);

// Returns the clip of label column `label_index` that bounds each row's influence. Its `factor` and
// `shift` are left for restore_mean() to set.
LabelClip find_label_clip(const LabelInfo& label_info, size_t label_index, ThreadPool& pool);

// Sets `clip.factor` if `is_multiplicative`, otherwise `clip.shift`, so that clipping preserves the
// weighted mean of label column `label_index`.
void restore_mean(LabelClip& clip, const LabelInfo& label_info, size_t label_index,
                  bool is_multiplicative, ThreadPool& pool);

// Returns a copy of `label_info` with clips[k] applied to label column k. `clips` may be empty.
LabelInfo clip_labels(const LabelInfo& label_info, std::span<const LabelClip> clips,
                      ThreadPool& pool);

}  // namespace gbdt
