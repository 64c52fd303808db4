#include "explain/permutation_explainer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "explain/pair_explainer.hpp"

namespace gbdt {
namespace {

// The sampling error is proportional to the total of the trees' standard deviations, which grows
// with the tree count, over the square root of the sample count. These counts keep it near 2%.
constexpr size_t kMeanGroupsPerTree = 3;
constexpr size_t kMinTotalGroupCount = 1024;

// The cover-weighted standard deviation of the tree's contribution, over all raw scores.
double compute_tree_std(const SampledTree& sampled_tree) {
  const Tree& tree = *sampled_tree.tree;
  const double total_cover = std::accumulate(tree.covers.begin(), tree.covers.end(), 0.0);
  std::vector<double> means(tree.output_count);
  double variance = 0;
  for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf) {
    const double probability = tree.covers[leaf] / total_cover;
    tree.for_each_leaf_value(leaf, [&](size_t output, double value) {
      double scale = 0;
      for (const auto [score, factor] :
           sampled_tree.ensemble_term->output_factors[tree.first_output + output])
        scale += std::abs(factor);
      means[output] += probability * scale * value;
      variance += probability * (scale * value) * (scale * value);
    });
  }
  for (const double mean : means) variance -= mean * mean;
  return variance > 0 && std::isfinite(variance) ? std::sqrt(variance) : 0;
}

// Adds the tree's mean over the background rows of its samples to `scores`.
void add_sample_mean(const SampledTree& sampled_tree, const BackgroundSamples& background,
                     std::span<double> scores) {
  const Tree& tree = *sampled_tree.tree;
  const std::vector<double> covers = tree.compute_split_covers();
  const auto sample_count = static_cast<double>(sampled_tree.groups.size() * kGroupSampleCount);
  std::vector<SampleMask> split_samples(tree.splits.size(), kAllSamples);
  const auto visit_child = [&](ChildIndex child, SampleMask samples) {
    if (is_leaf(child)) {
      add_leaf_scores(tree, *sampled_tree.ensemble_term, decode_leaf(child),
                      std::popcount(samples) / sample_count, scores);
    } else {
      split_samples[child] = samples;
    }
  };
  for (size_t group = sampled_tree.groups.begin; group < sampled_tree.groups.end; ++group) {
    for (size_t index = 0; index < tree.splits.size(); ++index) {
      const Tree::Split& split = tree.splits[index];
      const SampleMask left_samples = background.compute_left_mask(
          tree, index, compute_cover_fraction(tree.get_cover(split.left, covers), covers[index]),
          group);
      visit_child(split.left, split_samples[index] & left_samples);
      visit_child(split.right, split_samples[index] & ~left_samples);
    }
  }
}

}  // namespace

PermutationExplainer::PermutationExplainer(const Model& model, const AdditiveForm& form,
                                           BackgroundSamples background, size_t interaction_stride)
    : model_(model),
      form_(form),
      features_(background.features),
      background_(std::move(background)),
      interaction_stride_(interaction_stride) {
  for (const AdditiveForm::EnsembleTerm& ensemble_term : form.ensemble_terms) {
    for (const Tree& tree : ensemble_term.ensemble->trees) {
      if (reads_pair_slot(tree, features_))
        trees_.push_back({.tree = &tree, .ensemble_term = &ensemble_term, .groups = {}});
    }
  }
  allocate_groups();
}

// The variance of the total is lowest if a tree's sample count is proportional to its standard
// deviation (Neyman allocation).
void PermutationExplainer::allocate_groups() {
  std::vector<double> tree_stds(trees_.size());
  std::ranges::transform(trees_, tree_stds.begin(), compute_tree_std);
  const double total_std = std::accumulate(tree_stds.begin(), tree_stds.end(), 0.0);
  const auto total_group_count =
      static_cast<double>(std::max(kMeanGroupsPerTree * trees_.size(), kMinTotalGroupCount));
  size_t next_group = 0;
  for (size_t index = 0; index < trees_.size(); ++index) {
    const double fraction = total_std > 0 ? tree_stds[index] / total_std : 0;
    const size_t group_count = std::max<size_t>(std::llround(fraction * total_group_count), 1);
    trees_[index].groups = {next_group, next_group + group_count};
    next_group += group_count;
  }
}

double PermutationExplainer::compute_term_mean(const AdditiveForm::LinearTerm& term) const {
  const SlotMatrix& matrix = background_.values;
  const double* values = matrix.get_values(features_.value_indices[term.get_slot()]);
  double sum = 0;
  for (size_t row = 0; row < matrix.row_count; ++row) sum += term.evaluate(values[row]);
  return sum / static_cast<double>(matrix.row_count);
}

void PermutationExplainer::add_expected_scores(std::span<double> scores) const {
  for (const SampledTree& tree : trees_) add_sample_mean(tree, background_, scores);
  for (const AdditiveForm::LinearTerm& term : form_.linear_terms) {
    if (!features_.is_pair(term.get_slot())) continue;
    const double mean = compute_term_mean(term);
    for (const auto [score, weight] : term.weights) scores[score] += weight * mean;
  }
}

void PermutationExplainer::add_values(const SlotMatrix& explained, ThreadPool& pool, double* sums,
                                      size_t score_stride) const {
  PairHybrids hybrids(model_, features_, explained, background_.values);
  TreeSampler sampler(background_, explained, hybrids, interaction_stride_, pool);
  for (const SampledTree& tree : trees_) sampler.add_tree(tree, sums, score_stride);
  for (const AdditiveForm::LinearTerm& term : form_.linear_terms) {
    pool.throw_if_cancelled();
    if (features_.is_pair(term.get_slot()))
      add_linear_term(term, explained, hybrids, sums, score_stride);
  }
}

void PermutationExplainer::add_linear_term(const AdditiveForm::LinearTerm& term,
                                           const SlotMatrix& explained, PairHybrids& hybrids,
                                           double* sums, size_t score_stride) const {
  const double* values = explained.get_values(features_.value_indices[term.get_slot()]);
  const std::vector<double> first_only = hybrids.compute_term_means(term, 0);
  const std::vector<double> second_only = hybrids.compute_term_means(term, 1);
  const double neither = compute_term_mean(term);
  const auto [first, second] = features_.get_features(term.get_slot());
  for (const auto [score, weight] : term.weights) {
    const auto get_sums = [&](size_t first_feature, size_t second_feature) {
      return sums + score * score_stride +
             (first_feature * interaction_stride_ + second_feature) * explained.stride;
    };
    for (size_t row = 0; row < explained.row_count; ++row) {
      const double interaction =
          term.evaluate(values[row]) - first_only[row] - second_only[row] + neither;
      get_sums(first, first)[row] += weight * (first_only[row] - neither + interaction / 2);
      get_sums(second, second)[row] += weight * (second_only[row] - neither + interaction / 2);
      if (interaction_stride_ > 0) get_sums(first, second)[row] += weight * interaction;
    }
  }
}

}  // namespace gbdt
