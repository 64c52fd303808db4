#include "explain/shap.hpp"

#include <algorithm>
#include <optional>

#include "explain/pair_explainer.hpp"
#include "explain/partial_dependence.hpp"
#include "explain/permutation_explainer.hpp"
#include "explain/rescaler.hpp"
#include "explain/synthetic_background.hpp"
#include "explain/tree_shap.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// A task's sums should fit in cache, and must not exceed kMaxSumsPerTask.
constexpr size_t kCachedSumsPerTask = size_t{1} << 17;
constexpr size_t kMaxSumsPerTask = size_t{1} << 24;
// With fewer rows, the set-up of each leaf takes longer than its evaluation.
constexpr size_t kMinExplainedRowsPerTask = 64;

void check_background(const TableView* background) {
  if (background != nullptr && background->row_count == 0)
    throw_input_error("the background has no rows");
}

// Adds the cover-weighted mean of the tree's leaf values to `scores`.
void add_tree_mean(const Tree& tree, const AdditiveForm::EnsembleTerm& ensemble_term,
                   std::span<double> scores) {
  const std::vector<double> covers = tree.compute_split_covers();
  std::vector<double> split_probabilities(tree.splits.size());
  const auto visit_node = [&](ChildIndex child, double probability) {
    if (!is_leaf(child)) {
      split_probabilities[child] = probability;
      return;
    }
    add_leaf_scores(tree, ensemble_term, decode_leaf(child), probability, scores);
  };
  visit_node(tree.root(), 1);
  for (size_t s = 0; s < tree.splits.size(); ++s) {
    for (const ChildIndex child : {tree.splits[s].left, tree.splits[s].right})
      visit_node(child, split_probabilities[s] *
                            compute_cover_fraction(tree.get_cover(child, covers), covers[s]));
  }
}

// Computes sums by feature of the ShapFeatureMap, and then distributes them to the columns.
class Explainer {
 public:
  Explainer(const Model& model, const TableView* background, bool has_interactions)
      : model_(model),
        form_(model, background != nullptr),
        synthetic_background_(background != nullptr
                                  ? std::nullopt
                                  : make_synthetic_background(model, {model, form_, true})),
        features_(model, form_, background != nullptr || synthetic_background_.has_value()),
        rescaler_(model, features_),
        partial_dependence_(form_, features_),
        interaction_stride_(has_interactions ? features_.feature_count() : 0),
        sums_per_score_(std::max<size_t>(
            features_.feature_count() * std::max<size_t>(interaction_stride_, 1), 1)),
        score_count_(form_.constants.size()),
        results_per_row_(model.column_count() * (has_interactions ? model.column_count() : 1) *
                         score_count_),
        term_means_(form_.linear_terms.size()) {
    for (const uint8_t depends_on_trees : form_.depends_on_trees)
      is_tree_independent_.push_back(1 - depends_on_trees);
    if (synthetic_background_) {
      const auto& [table, has_slot] = *synthetic_background_;
      BackgroundSamples samples{.features = features_,
                                .has_slot = has_slot,
                                .values = read_used_slots(table, {0, table.row_count}, has_slot,
                                                          [](SlotBuffer& /*slots*/) {})};
      permutation_explainer_.emplace(model, form_, std::move(samples), interaction_stride_);
    }
    if (background == nullptr) return;
    background_ = read_used_slots(
        *background, {0, background->row_count}, is_tree_independent_,
        [&](SlotBuffer& slots) { rescaler_.add_background_block(slots, background->row_count); });
    pair_explainer_.emplace(model, form_, features_, background_, interaction_stride_);
    for (size_t index = 0; index < term_means_.size(); ++index) {
      const AdditiveForm::LinearTerm& term = form_.linear_terms[index];
      const double* values = background_.get_values(features_.value_indices[term.get_slot()]);
      for (size_t row = 0; row < background_.row_count; ++row)
        term_means_[index] +=
            term.evaluate(values[row]) / static_cast<double>(background_.row_count);
    }
  }

  // Requires that the Explainer has no background from the user.
  std::vector<double> compute_baseline() const {
    std::vector<double> scores = form_.constants;
    for (const AdditiveForm::EnsembleTerm& ensemble_term : form_.ensemble_terms) {
      for (const Tree& tree : ensemble_term.ensemble->trees) {
        if (!reads_pair_slot(tree, features_)) add_tree_mean(tree, ensemble_term, scores);
      }
    }
    if (permutation_explainer_) permutation_explainer_->add_expected_scores(scores);
    return scores;
  }

  void explain_table(const TableView& table, ThreadPool& pool, double* out) const {
    const size_t sums_per_row = sums_per_score_ * score_count_;
    const size_t max_row_count = std::min(
        {std::max(kCachedSumsPerTask / sums_per_row, kMinExplainedRowsPerTask),
         kMaxSumsPerTask / sums_per_row, ceil_div(table.row_count, pool.size()), kBlockRows});
    const size_t rows_per_task = round_up(std::max<size_t>(max_row_count, 1), 8);
    require_memory(8.0 * static_cast<double>(sums_per_row * rows_per_task * pool.size()),
                   "explaining");
    pool.parallel_for(ceil_div(table.row_count, rows_per_task), [&](size_t task, size_t) {
      const IndexRange rows = IndexRange{0, table.row_count}.get_chunk(task, rows_per_task);
      explain_block(table, rows, pool, out + rows.begin * results_per_row_);
    });
  }

 private:
  struct ColumnFraction {
    ColumnIndex column;
    double fraction;
  };
  using FeatureFractions = std::vector<std::vector<ColumnFraction>>;  // by feature, for one row

  void explain_block(const TableView& table, IndexRange rows, ThreadPool& pool, double* out) const {
    std::vector<SlotCredits> slot_credits;
    const SlotMatrix explained = read_used_slots(
        table, rows, is_tree_independent_,
        [&](SlotBuffer& slots) { slot_credits = rescaler_.compute_credits(slots); });
    const size_t score_stride = sums_per_score_ * explained.stride;
    AlignedBuffer<double> sums(score_count_ * score_stride, 0.0);
    TreeShapTraversal traversal(features_, background_, interaction_stride_, pool);
    for (const AdditiveForm::EnsembleTerm& ensemble_term : form_.ensemble_terms) {
      for (const Tree& tree : ensemble_term.ensemble->trees) {
        if (!reads_pair_slot(tree, features_))
          traversal.add_tree(tree, ensemble_term, explained, sums.data(), score_stride);
      }
    }
    add_linear_terms(explained, sums.data(), score_stride);
    if (pair_explainer_) pair_explainer_->add_values(explained, sums_per_score_, pool, sums.data());
    if (permutation_explainer_)
      permutation_explainer_->add_values(explained, pool, sums.data(), score_stride);

    std::fill_n(out, rows.size() * results_per_row_, 0.0);
    FeatureFractions fractions(features_.feature_count());
    std::vector<double> changes(score_count_);
    for (size_t row = 0; row < rows.size(); ++row) {
      add_corrections(slot_credits, row, changes, out + row * results_per_row_);
      select_row_fractions(slot_credits, row, fractions);
      for (size_t k = 0; k < score_count_; ++k)
        add_to_columns(&sums[k * score_stride + row], explained.stride, fractions,
                       out + row * results_per_row_ + k);
    }
  }

  // Computes the derived slots that `is_computed` flags, and leaves the others 0. Also calls
  // visit_block(slots) for each block, after its derived slots are computed.
  template <class Visit>
  SlotMatrix read_used_slots(const TableView& table, IndexRange rows,
                             std::span<const uint8_t> is_computed, const Visit& visit_block) const {
    const std::vector<SlotIndex>& used_slots = features_.used_slots;
    SlotMatrix matrix{.row_count = rows.size(), .stride = round_up(rows.size(), 8)};
    require_memory(8.0 * static_cast<double>(used_slots.size() * matrix.stride), "explaining");
    matrix.values = AlignedBuffer<double>(used_slots.size() * matrix.stride, 0.0);
    SlotBuffer slots(table, model_.slot_count() - model_.column_count(),
                     std::min(rows.size(), kBlockRows));
    Block<double> scratch;
    for_each_block(rows, [&](IndexRange block) {
      slots.select_block(block);
      size_t slot = model_.column_count();
      for (const Node& node : model_.nodes) {
        if (is_computed[slot] != 0) evaluate_node(node, slots, slots.get_values(slot));
        slot += get_output_count(node);
      }
      for (size_t index = 0; index < used_slots.size(); ++index)
        std::copy_n(slots.read_values(used_slots[index], scratch.data()), block.size(),
                    &matrix.values[index * matrix.stride + block.begin - rows.begin]);
      visit_block(slots);
    });
    return matrix;
  }

  void add_linear_terms(const SlotMatrix& explained, double* sums, size_t score_stride) const {
    for (size_t index = 0; index < term_means_.size(); ++index) {
      const AdditiveForm::LinearTerm& term = form_.linear_terms[index];
      if (features_.is_pair(term.get_slot())) continue;
      const double* values = explained.get_values(features_.value_indices[term.get_slot()]);
      const size_t sum_index =
          features_.feature_indices[term.get_slot()] * (interaction_stride_ + 1);
      for (const auto [score, weight] : term.weights) {
        double* feature_sums = sums + score * score_stride + sum_index * explained.stride;
        for (size_t row = 0; row < explained.row_count; ++row)
          feature_sums[row] += weight * (term.evaluate(values[row]) - term_means_[index]);
      }
    }
  }

  void select_row_fractions(std::span<const SlotCredits> slot_credits, size_t row,
                            FeatureFractions& fractions) const {
    for (size_t feature = 0; feature < fractions.size(); ++feature) {
      const SlotIndex slot = features_.feature_slots[feature];
      const std::vector<ColumnIndex>& columns = features_.source_columns[slot];
      fractions[feature].assign(columns.size(), {columns[0], 1});
      if (slot < model_.column_count()) continue;
      const std::vector<ColumnCredit>& credits = slot_credits[slot - model_.column_count()].credits;
      for (size_t c = 0; c < columns.size(); ++c)
        fractions[feature][c] = {columns[c], credits[row * columns.size() + c].fraction};
    }
  }

  // Adds the second term of the formula in rescaler.hpp to the main effects of one row.
  void add_corrections(std::span<const SlotCredits> slot_credits, size_t row,
                       std::span<double> changes, double* out) const {
    const size_t column_stride =
        score_count_ * (interaction_stride_ > 0 ? model_.column_count() + 1 : 1);
    for (size_t feature = 0; feature < features_.feature_count(); ++feature) {
      const SlotIndex slot = features_.feature_slots[feature];
      if (slot < model_.column_count()) continue;
      const auto& [credits, windows] = slot_credits[slot - model_.column_count()];
      std::ranges::fill(changes, 0.0);
      partial_dependence_.add_changes(feature, windows[row][0], windows[row][1], changes);
      const std::vector<ColumnIndex>& columns = features_.source_columns[slot];
      for (size_t c = 0; c < columns.size(); ++c) {
        for (size_t k = 0; k < score_count_; ++k)
          out[columns[c] * column_stride + k] +=
              changes[k] * credits[row * columns.size() + c].correction;
      }
    }
  }

  // Adds the features' sums for one row and raw score to the columns' results.
  void add_to_columns(const double* sums, size_t stride, const FeatureFractions& fractions,
                      double* out) const {
    if (interaction_stride_ == 0) {
      for (size_t feature = 0; feature < fractions.size(); ++feature) {
        for (const auto [column, fraction] : fractions[feature])
          out[column * score_count_] += fraction * sums[feature * stride];
      }
      return;
    }
    const auto get_sum = [&](size_t a, size_t b) {
      return sums[(a * interaction_stride_ + b) * stride];
    };
    const auto get_result = [&](size_t i, size_t j) -> double& {
      return out[(i * model_.column_count() + j) * score_count_];
    };
    for (size_t a = 0; a < interaction_stride_; ++a) {
      double main_effect = get_sum(a, a);
      for (size_t b = 0; b < interaction_stride_; ++b) {
        const double interaction = a == b ? 0 : (get_sum(a, b) + get_sum(b, a)) / 2;
        if (interaction == 0) continue;
        main_effect -= interaction;
        for (const ColumnFraction i : fractions[a]) {
          for (const ColumnFraction j : fractions[b])
            get_result(i.column, j.column) += i.fraction * j.fraction * interaction;
        }
      }
      for (const auto [column, fraction] : fractions[a])
        get_result(column, column) += fraction * main_effect;
    }
  }

  const Model& model_;
  AdditiveForm form_;
  std::vector<uint8_t> is_tree_independent_;  // by slot
  std::optional<SyntheticBackground> synthetic_background_;
  ShapFeatureMap features_;
  Rescaler rescaler_;
  PartialDependence partial_dependence_;
  size_t interaction_stride_;  // as in LeafShapleyInput
  size_t sums_per_score_;      // in one row
  size_t score_count_;
  size_t results_per_row_;
  SlotMatrix background_;
  std::optional<PairExplainer> pair_explainer_;                // only with a background
  std::optional<PermutationExplainer> permutation_explainer_;  // only with a synthetic one
  // By linear term: its mean over the background. Without one it is 0, since the terms are
  // centered.
  std::vector<double> term_means_;
};

std::vector<double> compute_mean_scores(const Predictor& predictor, const TableView& table,
                                        ThreadPool& pool) {
  PredictionRequest request{.output_kind = OutputKind::raw_scores};
  if (predictor.model().link().takes_offset) request.offsets.push_back(Column::make_zeros());
  std::vector<double> means(predictor.get_output_count(OutputKind::raw_scores));
  AlignedBuffer<double> scores(table.row_count * means.size());
  predictor.predict(table, request, pool, scores.data());
  for (size_t i = 0; i < scores.size(); ++i) means[i % means.size()] += scores[i];
  for (double& mean : means) mean /= static_cast<double>(table.row_count);
  return means;
}

}  // namespace

void compute_shap_values(const Model& model, const TableView& table, const TableView* background,
                         bool has_interactions, ThreadPool& pool, double* out) {
  check_background(background);
  Explainer(model, background, has_interactions).explain_table(table, pool, out);
}

std::vector<double> compute_expected_scores(const Predictor& predictor, const TableView* background,
                                            ThreadPool& pool) {
  check_background(background);
  if (background == nullptr)
    return Explainer(predictor.model(), nullptr, /*has_interactions=*/false).compute_baseline();
  const AdditiveForm form(predictor.model(),
                          /*has_background=*/true);  // throws unless the model is additive
  return compute_mean_scores(predictor, *background, pool);
}

size_t choose_shap_thread_count(size_t row_count, long long n_jobs) {
  return row_count <= 8 ? 1 : std::min(resolve_thread_count(n_jobs), ceil_div(row_count, 8));
}

}  // namespace gbdt
