// The rows in descending order of one class's probability, from which the ROC curve and the
// precision-recall curve are integrated.
//
// The sort is a most-significant-digit radix sort, whose digits adapt to the range of the keys. The
// first digit divides the rows into buckets that are sorted and integrated in parallel. The buckets
// and the order of tied rows depend only on the data, so the sums do too.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "data/label_info.hpp"
#include "data/score_matrix.hpp"

namespace gbdt {

struct ClassWeights {
  double positive = 0;
  double negative = 0;

  void add_row(double signed_weight) {
    const double positive_weight = std::max(signed_weight, 0.0);
    positive += positive_weight;
    negative += positive_weight - signed_weight;
  }
  ClassWeights& operator+=(ClassWeights other) {
    positive += other.positive;
    negative += other.negative;
    return *this;
  }
};

class ThresholdCurve {
 public:
  struct Row {
    uint64_t key;          // ascends as the probability descends
    double signed_weight;  // negative unless the row has the positive class
  };

  ThresholdCurve(const LabelInfo& label_info, ThreadPool& pool)
      : label_info_(label_info),
        pool_(pool),
        unsorted_rows_(label_info.row_count),
        rows_(label_info.row_count) {}

  void sort_rows(const ScoreMatrix& predictions, size_t positive_class);

  ClassWeights total() const { return weights_above_.back(); }

  // Returns the sum of compute_term(above, tied) over the distinct probabilities, where `tied` has
  // the weights of the rows with that probability, and `above` those of the rows with a higher one.
  template <class ComputeTerm>
  double sum_steps(const ComputeTerm& compute_term) {
    std::vector<double> bucket_sums(bucket_offsets_.size() - 1);
    pool_.parallel_for(bucket_sums.size(), [&](size_t bucket, size_t) {
      ClassWeights above = weights_above_[bucket];
      ClassWeights tied;
      double sum = 0;
      const size_t end = bucket_offsets_[bucket + 1];
      for (size_t i = bucket_offsets_[bucket]; i < end; ++i) {
        tied.add_row(rows_[i].signed_weight);
        if (i + 1 < end && rows_[i + 1].key == rows_[i].key) continue;
        sum += compute_term(above, tied);
        above += tied;
        tied = {};
      }
      bucket_sums[bucket] = sum;
    });
    return std::accumulate(bucket_sums.begin(), bucket_sums.end(), 0.0);
  }

 private:
  void partition_rows(const ScoreMatrix& predictions, size_t positive_class);

  const LabelInfo& label_info_;
  ThreadPool& pool_;
  AlignedBuffer<Row> unsorted_rows_;  // scratch after the partition
  AlignedBuffer<Row> rows_;
  std::vector<size_t> bucket_offsets_;       // into `rows_`, followed by its size
  std::vector<ClassWeights> weights_above_;  // of the rows before each offset
};

}  // namespace gbdt
