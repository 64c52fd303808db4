// Fits the scores of a text column by ridge regression on the tf-idf vectors of its n-grams.
//
// An in-sample score would leak the row's label, so the trees are trained on out-of-fold scores.
#pragma once

#include <optional>

#include "binning/text_column.hpp"
#include "features/encoding_targets.hpp"
#include "model/model.hpp"

namespace gbdt {

struct TextEncoding {
  TextScoreNode node;
  TableView training_values;  // the node's outputs for the training rows, out-of-fold
};

// Returns std::nullopt if neither the scores nor the token count correlate with `encoding_targets`,
// as for a column of identifiers. All rows of a group are in the same fold. Collective.
std::optional<TextEncoding> fit_text_encoding(const TextColumn& text, const LabelInfo& label_info,
                                              const EncodingTargets& encoding_targets,
                                              const RowGroups& groups, uint64_t seed,
                                              ThreadPool& pool);

// Returns the inference-time outputs of `node` for the rows of `text`.
TableView compute_text_values(const TextScoreNode& node, const TextColumn& text, ThreadPool& pool);

}  // namespace gbdt
