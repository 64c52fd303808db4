// A 64-bit hash of the inputs of training, which identifies the trees in a checkpoint.
#pragma once

#include <span>
#include <string_view>

#include "binning/binned_matrix.hpp"
#include "data/label_info.hpp"
#include "data/score_matrix.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

class Fingerprint {
 public:
  uint64_t value() const { return value_; }

  void add_integer(uint64_t integer);
  // T must have no padding bytes.
  template <class T>
  void add_values(std::span<T> values) {
    add_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  void add_bytes(std::string_view bytes);
  void add_columns(std::span<const Column> columns, size_t row_count);
  void add_scores(const ScoreMatrix& scores, size_t row_count);
  void add_features(std::span<const Feature> features);
  void add_matrix(const BinnedMatrix& matrix);
  void add_labels(const LabelInfo& label_info);
  // Skips the parameters that affect only how a fit runs, such as `n_jobs`.
  void add_parameters(BoostingParameters parameters);

 private:
  uint64_t value_ = 0;
};

}  // namespace gbdt
