// The linear term: a ridge-penalized linear model, fitted to the loss and added to the raw scores
// before the first tree.
//
// Trees need many splits to approximate a smooth trend in several columns. The model is an additive
// term rather than a split feature, which keeps SHAP values exact.
#pragma once

#include "loss/loss.hpp"
#include "model/model.hpp"

namespace gbdt {

inline constexpr size_t kMaxLinearRowCount = 16'384;  // rows sampled for the fit
inline constexpr size_t kMaxDenseLinearColumnCount = 64;

// Whether the numeric `linear_columns` are sparse inputs: see features/sparse_design.hpp.
inline bool is_sparse_linear_term(std::span<const ColumnIndex> linear_columns) {
  return linear_columns.size() > kMaxDenseLinearColumnCount;
}

// `inputs` and `sparse_inputs` are slots of `table`, which has the same rows
// as `loss`. `loss` must be prepared at `base_scores`, and is prepared at different scores on
// return. The node's gains are scaled to be comparable with the split gains of trees at
// `learning_rate`. Collective.
LinearNode fit_linear_term(const TableView& table, std::vector<SlotIndex> inputs,
                           std::span<const SlotIndex> sparse_inputs, Loss& loss,
                           const ScoreMatrix& base_scores, double learning_rate, ThreadPool& pool);

}  // namespace gbdt
