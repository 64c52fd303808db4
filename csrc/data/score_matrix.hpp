// An output-major matrix with one double per output and row, such as raw scores.
#pragma once

#include "runtime/aligned_buffer.hpp"
#include "runtime/assert.hpp"
#include "runtime/index_range.hpp"

namespace gbdt {

class ScoreMatrix {
 public:
  ScoreMatrix(size_t row_count, size_t output_count) : ScoreMatrix(row_count, output_count, 0) {}

  // Zeroes only the padding, so that the threads that fill the rows also take their page faults.
  static ScoreMatrix make_uninitialized(size_t row_count, size_t output_count) {
    return {row_count, output_count, row_count};
  }

  size_t output_count() const { return output_count_; }
  // The element count from one output to the next. It includes padding, so that kernels can access
  // full SIMD vectors past the last row.
  size_t stride() const { return stride_; }

  double* data_at(size_t output, size_t row) { return &values_[get_offset(output, row)]; }
  const double* data_at(size_t output, size_t row) const {
    return &values_[get_offset(output, row)];
  }

 private:
  ScoreMatrix(size_t row_count, size_t output_count, size_t first_zeroed_row)
      : stride_(round_up(row_count, 16) + 8),
        output_count_(output_count),
        values_(stride_ * output_count) {
    for (size_t output = 0; output < output_count; ++output) {
      std::fill_n(data_at(output, first_zeroed_row), stride_ - first_zeroed_row, 0.0);
    }
  }

  size_t get_offset(size_t output, size_t row) const {
    GBDT_ASSERT(output < output_count_ && row < stride_);
    return output * stride_ + row;
  }

  size_t stride_;
  size_t output_count_;
  AlignedBuffer<double> values_;
};

}  // namespace gbdt
