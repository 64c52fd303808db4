// Evaluates a trained model on the rows of a TrainingInput.
#pragma once

#include "predict/predictor.hpp"
#include "training_data/training_input.hpp"

namespace gbdt {

// Returns the raw scores of `rows` of `input`, which must have an unbinned table or batches. `loss`
// is bound to those rows, and supplies their offsets.
ScoreMatrix predict_raw_scores(const Predictor& predictor, const TrainingInput& input,
                               const RowSubset& rows, const Loss& loss, ThreadPool& pool);

}  // namespace gbdt
