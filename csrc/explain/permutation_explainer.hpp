// SHAP values, without a user's background, of the trees and linear terms that read a pair slot.
//
// Covers do not tell where a row goes if only one input of a pair is absent. So the absent inputs
// come from a SyntheticBackground, and each tree's values are estimated by permutation sampling. A
// sample is one background row and one order of the tree's features. The features switch to the
// explained row in that order, and each is credited with the change in the tree's value. At a split
// on a slot that the background lacks, the sample takes a random branch, weighted by cover.
//
// Each tree has different samples, so the errors of the trees cancel, and a few samples per tree
// suffice. The samples depend only on the model.
//
// A sample's credits sum to the tree's value minus that of the background row, so the baseline is
// the mean over the samples. It is not the cover-weighted mean: row sampling and ordered target
// statistics bias the covers.
#pragma once

#include <vector>

#include "explain/tree_sampler.hpp"

namespace gbdt {

class PermutationExplainer {
 public:
  // `interaction_stride` is as in LeafShapleyInput.
  PermutationExplainer(const Model& model, const AdditiveForm& form, BackgroundSamples background,
                       size_t interaction_stride);

  // Adds the baseline of the trees and linear terms that read a pair slot to each raw score.
  void add_expected_scores(std::span<double> scores) const;

  // `sums` and `score_stride` are as in TreeShapTraversal::add_tree.
  void add_values(const SlotMatrix& explained, ThreadPool& pool, double* sums,
                  size_t score_stride) const;

 private:
  void allocate_groups();
  double compute_term_mean(const AdditiveForm::LinearTerm& term) const;
  void add_linear_term(const AdditiveForm::LinearTerm& term, const SlotMatrix& explained,
                       PairHybrids& hybrids, double* sums, size_t score_stride) const;

  const Model& model_;
  const AdditiveForm& form_;
  const ShapFeatureMap& features_;
  BackgroundSamples background_;
  size_t interaction_stride_;
  std::vector<SampledTree> trees_;
};

}  // namespace gbdt
