#include "explain/pair_explainer.hpp"

#include <algorithm>
#include <bit>

#include "explain/hybrid_values.hpp"
#include "explain/subcube_list.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// A node with more subcubes than this checks for cancellation.
constexpr size_t kCancellationCheckListSize = 1024;

}  // namespace

// The scratch memory of one task.
class PairExplainer::Worker {
 public:
  Worker(const PairExplainer& explainer, const SlotMatrix& explained, size_t sums_per_score,
         ThreadPool& pool)
      : explainer_(explainer),
        features_(explainer.features_),
        explained_(explained),
        sums_per_score_(sums_per_score),
        pool_(pool),
        kernels_(get_kernels<SubcubeKernels>()),
        beta_{&explainer.beta_values_[explainer.max_path_size_ + 3],
              static_cast<ptrdiff_t>(explainer.max_path_size_ + 2)},
        hybrids_(explainer.model_, features_),
        background_masks_(explainer.nodes_.size()),
        lists_(explainer.list_count_),
        path_(explainer.max_path_size_),
        leaf_values_(round_up(explainer.max_path_size_, 8)),
        row_sums_(explainer.score_count_ * sums_per_score) {}

  void select_chunk(IndexRange chunk) {
    chunk_ = chunk;
    for (const PairTree& pair_tree : explainer_.trees_) {
      const Tree& tree = *pair_tree.tree;
      for (size_t index = pair_tree.node_range.begin; index < pair_tree.node_range.end; ++index) {
        const ChildIndex child = explainer_.nodes_[index].child;
        if (is_leaf(child)) continue;
        const Tree::Split& split = tree.splits[child];
        background_masks_[index] = compute_left_mask(tree, split, get_background(split.slot));
      }
    }
  }

  // Returns the chunk's part of the row's sums, by raw score and then sum index.
  std::span<const double> explain_row(size_t row) {
    row_ = row;
    std::ranges::fill(row_sums_, 0.0);
    hybrids_.compute_hybrids(explained_, row, explainer_.background_, chunk_);
    for (const PairTree& tree : explainer_.trees_) {
      pool_.throw_if_cancelled();
      traverse_tree(tree);
    }
    for (const AdditiveForm::LinearTerm* term : explainer_.linear_terms_) add_linear_term(*term);
    return row_sums_;
  }

 private:
  const double* get_background(SlotIndex slot) const {
    return explainer_.background_.get_values(features_.value_indices[slot]) + chunk_.begin;
  }

  double get_explained(SlotIndex slot) const {
    return explained_.get_values(features_.value_indices[slot])[row_];
  }

  double& get_sum(size_t score, size_t first_feature, size_t second_feature) {
    return row_sums_[score * sums_per_score_ + first_feature * explainer_.interaction_stride_ +
                     second_feature];
  }

  ChunkMask compute_left_mask(const Tree& tree, const Tree::Split& split,
                              const double* values) const {
    if (split.category_set_index < 0)
      return kernels_.compute_left_mask(split, values, round_up(chunk_.size(), 8));
    ChunkMask mask = 0;
    for (size_t i = 0; i < chunk_.size(); ++i)
      mask |= static_cast<ChunkMask>(goes_left(tree, split, values[i])) << i;
    return mask;
  }

  void traverse_tree(const PairTree& pair_tree) {
    lists_[0].reset(~ChunkMask{0} >> (kChunkRowCount - chunk_.size()), pair_tree.max_path_size);
    for (size_t index = pair_tree.node_range.begin; index < pair_tree.node_range.end;) {
      const PathNode& node = explainer_.nodes_[index];
      const size_t subcube_count = lists_[node.list_index].get_span().count;
      if (subcube_count == 0) {
        index = node.subtree_end;
        continue;
      }
      if (subcube_count > kCancellationCheckListSize) pool_.throw_if_cancelled();
      if (is_leaf(node.child)) {
        add_leaf(pair_tree, node);
      } else {
        split_subcubes(*pair_tree.tree, node, background_masks_[index]);
      }
      ++index;
    }
  }

  void split_subcubes(const Tree& tree, const PathNode& node, ChunkMask background_mask) {
    const Tree::Split& split = tree.splits[node.child];
    const bool is_left = goes_left(tree, split, get_explained(split.slot));
    const ChunkMask explained_mask = is_left ? ~ChunkMask{0} : 0;
    const SubcubeList& subcubes = lists_[node.list_index];
    SubcubeList* children = &lists_[(node.list_index | 1) + 1];
    SubcubeList& same_branch = children[is_left ? 0 : 1];
    SubcubeList& other_branch = children[is_left ? 1 : 0];
    for (size_t j = 0; j < 2; ++j) path_[node.path_indices[j]] = node.features[j];
    DivergenceMasks diverging{0, 0, 0, background_mask ^ explained_mask};
    if (node.features[0] == node.features[1]) {
      subcubes.split_on_feature(node.path_indices[0], diverging[3], same_branch, other_branch);
      return;
    }
    for (size_t j = 0; j < 2; ++j)
      diverging[1 + j] =
          compute_left_mask(tree, split, hybrids_.get_values(split.slot, j)) ^ explained_mask;
    subcubes.split_on_pair(node.path_indices, diverging, same_branch, other_branch);
  }

  void add_leaf(const PairTree& pair_tree, const PathNode& leaf) {
    const SubcubeSpan subcubes = lists_[leaf.list_index].get_span();
    const size_t size = leaf.path_size;
    const bool has_interactions = explainer_.interaction_stride_ > 0;
    kernels_.compute_leaf_values(subcubes, beta_, {leaf_values_.data(), round_up(size, 8)});
    if (has_interactions) compute_leaf_interactions(subcubes, size);
    const Tree& tree = *pair_tree.tree;
    tree.for_each_leaf_value(decode_leaf(leaf.child), [&](size_t k, double value) {
      for (const auto [score, factor] :
           pair_tree.ensemble_term->output_factors[tree.first_output + k]) {
        const double weight = factor * value;
        for (size_t i = 0; i < size; ++i) {
          get_sum(score, path_[i], path_[i]) += weight * leaf_values_[i];
          for (size_t j = 0; has_interactions && j < i; ++j)
            get_sum(score, path_[i], path_[j]) += weight * leaf_interactions_[i * size + j];
        }
      }
    });
  }

  // The Shapley interaction index of two fixed features is B (see subcube.hpp) with both excluded
  // from the counts. It is negative if their sources differ.
  void compute_leaf_interactions(const SubcubeSpan& subcubes, size_t path_size) {
    leaf_interactions_.assign(path_size * path_size, 0);
    for (size_t index = 0; index < subcubes.count; ++index) {
      const uint64_t* subcube = subcubes.words + index * subcubes.stride;
      const double row_count = std::popcount(subcube[0]) + std::popcount(subcube[1]);
      fixed_features_.clear();
      ptrdiff_t background_count = 0;
      for (size_t first = 0; first < path_size; first += 64) {
        const uint64_t* sources = subcube + kChunkMaskWordCount + first / 64 * 2;
        for (uint64_t bits = sources[0] | sources[1]; bits != 0; bits &= bits - 1) {
          const size_t bit = std::countr_zero(bits);
          fixed_features_.push_back({first + bit, static_cast<ptrdiff_t>(sources[1] >> bit & 1)});
          background_count += fixed_features_.back().is_background;
        }
      }
      const ptrdiff_t other_count = std::ssize(fixed_features_) - 2;
      for (size_t i = 1; i < fixed_features_.size(); ++i) {
        for (const FixedFeature& second : std::span(fixed_features_).first(i)) {
          const FixedFeature& first = fixed_features_[i];
          const ptrdiff_t q = background_count - first.is_background - second.is_background;
          const double weight = first.is_background == second.is_background ? 1 : -1;
          leaf_interactions_[first.path_index * path_size + second.path_index] +=
              weight * row_count * beta_.get(other_count - q, q);
        }
      }
    }
  }

  void add_linear_term(const AdditiveForm::LinearTerm& term) {
    const SlotIndex slot = term.get_slot();
    const auto sum_terms = [&](const double* values) {
      double sum = 0;
      for (size_t i = 0; i < chunk_.size(); ++i) sum += term.evaluate(values[i]);
      return sum;
    };
    const double both = term.evaluate(get_explained(slot)) * static_cast<double>(chunk_.size());
    const double second_only = sum_terms(hybrids_.get_values(slot, 0));
    const double first_only = sum_terms(hybrids_.get_values(slot, 1));
    const double neither = sum_terms(get_background(slot));
    const double interaction = (both - first_only) - (second_only - neither);
    const auto [first, second] = features_.get_features(slot);
    for (const auto [score, weight] : term.weights) {
      const double scale = weight / static_cast<double>(explainer_.background_.row_count);
      get_sum(score, first, first) += scale * (first_only - neither + interaction / 2);
      get_sum(score, second, second) += scale * (second_only - neither + interaction / 2);
      if (explainer_.interaction_stride_ > 0) get_sum(score, first, second) += scale * interaction;
    }
  }

  struct FixedFeature {
    size_t path_index;
    ptrdiff_t is_background;  // 0 or 1
  };

  const PairExplainer& explainer_;
  const ShapFeatureMap& features_;
  const SlotMatrix& explained_;
  size_t sums_per_score_;
  ThreadPool& pool_;
  const SubcubeKernels& kernels_;
  BetaTable beta_;
  IndexRange chunk_;
  size_t row_ = 0;
  HybridValues hybrids_;
  std::vector<ChunkMask> background_masks_;  // by node: the chunk's rows that go left
  std::vector<SubcubeList> lists_;           // by PathNode::list_index
  std::vector<uint32_t> path_;               // the distinct features above the current node
  std::vector<double> leaf_values_;          // by path index
  std::vector<double> leaf_interactions_;    // by two path indices, the greater first
  std::vector<FixedFeature> fixed_features_;
  std::vector<double> row_sums_;
};

bool reads_pair_slot(const Tree& tree, const ShapFeatureMap& features) {
  return std::ranges::any_of(
      tree.splits, [&](const Tree::Split& split) { return features.is_pair(split.slot); });
}

PairExplainer::PairExplainer(const Model& model, const AdditiveForm& form,
                             const ShapFeatureMap& features, const SlotMatrix& background,
                             size_t interaction_stride)
    : model_(model),
      features_(features),
      background_(background),
      interaction_stride_(interaction_stride),
      score_count_(form.constants.size()) {
  for (const AdditiveForm::EnsembleTerm& ensemble_term : form.ensemble_terms) {
    for (const Tree& tree : ensemble_term.ensemble->trees) {
      if (reads_pair_slot(tree, features)) add_tree(tree, ensemble_term);
    }
  }
  for (const AdditiveForm::LinearTerm& term : form.linear_terms) {
    if (features.is_pair(term.get_slot())) linear_terms_.push_back(&term);
  }
  make_beta_table();
}

void PairExplainer::add_tree(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term) {
  const size_t first_node = nodes_.size();
  size_t max_path_size = 0;
  std::vector<uint32_t> path;
  std::vector<PathNode> stack{{.child = tree.root(), .list_index = 0, .path_size = 0}};
  while (!stack.empty()) {
    PathNode& node = nodes_.emplace_back(stack.back());
    stack.pop_back();
    list_count_ = std::max(list_count_, size_t{node.list_index} + 1);
    if (is_leaf(node.child)) continue;
    const Tree::Split& split = tree.splits[node.child];
    path.resize(node.path_size);
    node.features = features_.get_features(split.slot);
    for (size_t j = 0; j < 2; ++j) {
      node.path_indices[j] = std::ranges::find(path, node.features[j]) - path.begin();
      if (node.path_indices[j] == path.size()) path.push_back(node.features[j]);
    }
    max_path_size = std::max(max_path_size, path.size());
    const auto path_size = static_cast<uint32_t>(path.size());
    const uint32_t left_list = (node.list_index | 1) + 1;
    stack.push_back({.child = split.right, .list_index = left_list + 1, .path_size = path_size});
    stack.push_back({.child = split.left, .list_index = left_list, .path_size = path_size});
  }
  // A split's left child follows it, and its right child follows the left subtree.
  for (size_t index = nodes_.size(); index-- > first_node;)
    nodes_[index].subtree_end = is_leaf(nodes_[index].child)
                                    ? index + 1
                                    : nodes_[nodes_[index + 1].subtree_end].subtree_end;
  trees_.push_back({.tree = &tree,
                    .ensemble_term = &ensemble_term,
                    .node_range = {first_node, nodes_.size()},
                    .max_path_size = max_path_size});
  max_path_size_ = std::max(max_path_size_, max_path_size);
}

void PairExplainer::make_beta_table() {
  const size_t stride = max_path_size_ + 2;
  require_memory(8.0 * static_cast<double>(stride * stride), "explaining");
  beta_values_.resize(stride * stride);
  for (size_t p = 0; p <= max_path_size_; ++p) {
    double value = 1 / static_cast<double>(std::max<size_t>(background_.row_count, 1));
    for (size_t q = 0; q <= max_path_size_; ++q) {
      value *= static_cast<double>(std::max<size_t>(q, 1)) / static_cast<double>(p + q + 1);
      beta_values_[(p + 1) * stride + q + 1] = value;
    }
  }
}

void PairExplainer::add_values(const SlotMatrix& explained, size_t sums_per_score, ThreadPool& pool,
                               double* sums) const {
  if (trees_.empty() && linear_terms_.empty()) return;
  Worker worker(*this, explained, sums_per_score, pool);
  for (size_t chunk = 0; chunk * kChunkRowCount < background_.row_count; ++chunk) {
    worker.select_chunk(IndexRange{0, background_.row_count}.get_chunk(chunk, kChunkRowCount));
    for (size_t row = 0; row < explained.row_count; ++row) {
      pool.throw_if_cancelled();
      const std::span<const double> row_sums = worker.explain_row(row);
      for (size_t index = 0; index < row_sums.size(); ++index)
        sums[index * explained.stride + row] += row_sums[index];
    }
  }
}

}  // namespace gbdt
