// Binned rows and their current raw scores.
#pragma once

#include "binning/binned_matrix.hpp"
#include "data/score_matrix.hpp"

namespace gbdt {

struct ScoredDataset {
  BinnedMatrix matrix;
  ScoreMatrix scores;
};

}  // namespace gbdt
