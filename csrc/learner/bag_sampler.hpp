// Samples the rows of each tree. The sampling units are the groups if there are any, or the rows.
//
// A fully grown tree has pure leaves regardless of the row weights, so weights affect a forest only
// if they determine which rows each tree is trained on: its bag. Units are therefore sampled in
// proportion to their weight.
#pragma once

#include <span>
#include <vector>

#include "data/label_info.hpp"

namespace gbdt {

// Each unit's relative sampling probability, with mean 1: the mean of its `row_weights`, capped so
// that an outlier does not receive every draw. Empty if all are equal.
std::vector<double> compute_sampling_weights(std::span<const double> row_weights,
                                             const RowGroups& groups);

class BagSampler {
 public:
  BagSampler() = default;
  // `draw_count` is 0 for no bootstrap, and `weights` are from compute_sampling_weights.
  BagSampler(size_t unit_count, size_t draw_count, std::vector<double> weights)
      : unit_count_(unit_count), draw_count_(draw_count), weights_(std::move(weights)) {}

  size_t unit_count() const { return unit_count_; }
  size_t draw_count() const { return draw_count_; }
  const std::vector<double>& weights() const { return weights_; }

  // Writes each unit's count in a tree's bag. Without a bootstrap, the first bag has all units, and
  // each later bag includes a unit with probability min(weight, 1).
  void sample_counts(uint64_t seed, size_t tree_index, std::span<float> counts) const;
  // The unit's expected count in that bag, up to a factor that is the same for all units.
  double get_expected_count(size_t tree_index, size_t unit) const;

 private:
  void sample_weighted_bootstrap(uint64_t seed, size_t tree_index, std::span<float> counts) const;

  size_t unit_count_ = 0;
  size_t draw_count_ = 0;
  std::vector<double> weights_;
};

// The independent random streams of one tree. The values are part of the seed.
enum class TreeStream : uint8_t { bag, growth, shuffle, leaf_labels };

uint64_t derive_tree_seed(uint64_t seed, size_t tree_index, TreeStream stream);

}  // namespace gbdt
