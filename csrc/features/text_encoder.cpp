#include "features/text_encoder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/dictionary_encoder.hpp"
#include "features/stages.hpp"
#include "predict/text_score.hpp"
#include "runtime/random.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxTextRowCount = 100'000;  // rows sampled for the regression
constexpr size_t kMaxVocabularySize = 65'536;
constexpr size_t kTextFoldCount = 5;
constexpr size_t kRidgeEpochCount = 5;
constexpr double kRidgePenalty = 1;
constexpr double kMinTextZScore = 2.5;

// Keeps the most frequent n-grams that occur in at least two rows and not in all.
void fit_vocabulary(const TextColumn& text, TextScoreNode& node, ThreadPool& pool) {
  DictionaryEncoder<uint32_t> encoder;
  std::vector<uint32_t> row_counts;
  for (size_t row = 0; row < text.row_count(); ++row) {
    if (row % kBlockRows == 0) pool.throw_if_cancelled();
    const std::span<const uint32_t> ngrams = text.get_ngrams(row);
    for (size_t i = 0; i < ngrams.size(); ++i) {
      if (i > 0 && ngrams[i] == ngrams[i - 1]) continue;
      const auto index = static_cast<size_t>(encoder(ngrams[i]));
      if (index == row_counts.size()) row_counts.push_back(0);
      ++row_counts[index];
    }
  }
  std::vector<std::pair<uint32_t, uint32_t>> terms;  // row count and hash
  for (size_t index = 0; index < row_counts.size(); ++index) {
    if (row_counts[index] >= 2 && row_counts[index] < text.row_count())
      terms.emplace_back(row_counts[index], encoder.keys()[index]);
  }
  if (terms.size() > kMaxVocabularySize) {
    std::ranges::nth_element(terms, terms.begin() + kMaxVocabularySize, std::greater());
    terms.resize(kMaxVocabularySize);
  }
  std::ranges::sort(terms, {}, &std::pair<uint32_t, uint32_t>::second);
  for (const auto& [row_count, hash] : terms) {
    const double ratio = static_cast<double>(text.row_count() + 1) / (row_count + 1);
    node.vocabulary.push_back(hash);
    node.idf.push_back(static_cast<float>(1 + portable_log(ratio)));
  }
}

// The tf-idf vectors of the rows, in compressed sparse row form.
class TermMatrix {
 public:
  struct Entry {
    uint32_t term;
    float value;
  };

  TermMatrix(const TextColumn& text, const TextScoreNode& node, ThreadPool& pool) {
    for (size_t row = 0; row < text.row_count(); ++row) {
      if (row % kBlockRows == 0) pool.throw_if_cancelled();
      double squared_norm = 0;
      for_each_term(text.get_ngrams(row), node.vocabulary, [&](size_t term, double frequency) {
        const double value = frequency * node.idf[term];
        entries_.push_back({static_cast<uint32_t>(term), static_cast<float>(value)});
        squared_norm += value * value;
      });
      for (Entry& entry : std::span(entries_).subspan(row_offsets_.back()))
        entry.value /= static_cast<float>(std::sqrt(squared_norm));
      row_offsets_.push_back(entries_.size());
    }
  }

  float multiply_row(size_t row, std::span<const float> coefficients) const {
    float sum = 0;
    for (const Entry entry : get_row(row)) sum += entry.value * coefficients[entry.term];
    return sum;
  }

  std::span<const Entry> get_row(size_t row) const {
    return std::span(entries_).subspan(row_offsets_[row],
                                       row_offsets_[row + 1] - row_offsets_[row]);
  }

 private:
  std::vector<Entry> entries_;
  std::vector<size_t> row_offsets_{0};
};

// The training sample of the regression, replicated on every worker.
struct TextSample {
  TextColumn text;
  std::vector<double> weights;               // relative to the median weight
  std::vector<double> folds;                 // by row
  std::vector<std::vector<double>> targets;  // by score, then row
};

TextSample gather_sample(const TextColumn& text, const LabelInfo& label_info,
                         const EncodingTargets& encoding_targets, std::span<const double> folds) {
  const RowDistribution& row_distribution = label_info.row_distribution;
  const RowSubset sampled_rows = row_distribution.sample_rows(kMaxTextRowCount);
  const auto gather_column = [&](const double* values) {
    const TableView table = allgather_row_sample(
        {label_info.row_count, {Column::from_values(values)}}, row_distribution, kMaxTextRowCount);
    std::vector<double> gathered(table.row_count);
    table.columns[0].read({0, table.row_count}, gathered.data());
    return gathered;
  };
  TextSample sample{.text = (sampled_rows ? text.select_rows(*sampled_rows) : text)
                                .allgather(row_distribution.select_rows(sampled_rows)),
                    .weights = {},
                    .folds = gather_column(folds.data()),
                    .targets = {}};
  sample.weights = label_info.is_weighted ? gather_column(label_info.weights.data())
                                          : std::vector<double>(sample.folds.size(), 1);
  for (size_t k = 0; k < encoding_targets.gradients.output_count(); ++k) {
    std::vector<double>& values =
        sample.targets.emplace_back(gather_column(encoding_targets.gradients.data_at(k, 0)));
    for (size_t row = 0; row < values.size(); ++row)
      values[row] = sample.weights[row] > 0
                        ? -values[row] * label_info.total_row_count() / sample.weights[row]
                        : 0;
  }
  const double median_weight = label_info.estimate_median_weight();
  for (double& weight : sample.weights) weight = std::max(weight / median_weight, 1e-30);
  return sample;
}

// Dual coordinate descent on the rows outside `validation_fold`. Rows have unit norm, so the
// problem is well conditioned and a few epochs suffice.
std::vector<float> solve_ridge(const TermMatrix& matrix, const TextSample& sample,
                               size_t score_index, size_t validation_fold, size_t term_count,
                               ThreadPool& pool) {
  std::vector<float> coefficients(term_count);
  std::vector<double> duals(sample.folds.size());
  for (size_t epoch = 0; epoch < kRidgeEpochCount; ++epoch) {
    pool.throw_if_cancelled();
    for (const RowIndex row :
         sample_permutation(derive_seed(epoch, validation_fold), duals.size())) {
      if (sample.folds[row] == static_cast<double>(validation_fold)) continue;
      const double penalty = kRidgePenalty / sample.weights[row];
      const double residual =
          sample.targets[score_index][row] - matrix.multiply_row(row, coefficients);
      const double change = (residual - penalty * duals[row]) / (1 + penalty);
      duals[row] += change;
      for (const TermMatrix::Entry entry : matrix.get_row(row))
        coefficients[entry.term] += static_cast<float>(change) * entry.value;
    }
  }
  return coefficients;
}

// The correlation times the square root of the row count: standard normal under independence.
double compute_z_score(std::span<const double> values, std::span<const double> targets) {
  const auto count = static_cast<double>(values.size());
  const double value_mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double target_mean = std::accumulate(targets.begin(), targets.end(), 0.0) / count;
  double product_sum = 0;
  double value_squares = 0;
  double target_squares = 0;
  for (size_t row = 0; row < values.size(); ++row) {
    product_sum += (values[row] - value_mean) * (targets[row] - target_mean);
    value_squares += (values[row] - value_mean) * (values[row] - value_mean);
    target_squares += (targets[row] - target_mean) * (targets[row] - target_mean);
  }
  const double variance = value_squares * target_squares / count;
  return variance > 0 ? product_sum / std::sqrt(variance) : 0;
}

bool is_informative(const TextSample& sample, std::span<const std::vector<double>> oof_scores) {
  std::vector<double> token_counts(sample.folds.size());
  for (size_t row = 0; row < token_counts.size(); ++row)
    token_counts[row] = static_cast<double>(count_tokens(sample.text.get_ngrams(row)));
  for (size_t k = 0; k < oof_scores.size(); ++k) {
    if (compute_z_score(oof_scores[k], sample.targets[k]) > kMinTextZScore ||
        std::abs(compute_z_score(token_counts, sample.targets[k])) > 2 * kMinTextZScore)
      return true;
  }
  return false;
}

// Returns the text scores of all rows, using the node get_node(row) for each row.
template <class GetNode>
TableView score_rows(const TextColumn& text, size_t output_count, ThreadPool& pool,
                     const GetNode& get_node) {
  TableView table{text.row_count(), {}};
  double* values =
      keep_alive(table.owners, AlignedBuffer<double>(output_count * table.row_count)).data();
  for (size_t k = 0; k < output_count; ++k)
    table.columns.push_back(Column::from_values(values + k * table.row_count));
  pool.parallel_for_blocks(table.row_count, [&](IndexRange block) {
    for (size_t row = block.begin; row < block.end; ++row)
      compute_text_scores(get_node(row), text.get_ngrams(row), values + row, table.row_count);
  });
  return table;
}

}  // namespace

std::optional<TextEncoding> fit_text_encoding(const TextColumn& text, const LabelInfo& label_info,
                                              const EncodingTargets& encoding_targets,
                                              const RowGroups& groups, uint64_t seed,
                                              ThreadPool& pool) {
  std::vector<double> folds(label_info.row_count);
  const BucketIndex stages = assign_stages(label_info.row_distribution, groups, seed);
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    const size_t fold = stage * kTextFoldCount / kStageCount;
    for (const RowIndex row : stages[stage]) folds[row] = static_cast<double>(fold);
  }
  const TextSample sample = gather_sample(text, label_info, encoding_targets, folds);
  const size_t score_count = sample.targets.size();
  TextScoreNode node{text.column, static_cast<uint32_t>(score_count)};
  fit_vocabulary(sample.text, node, pool);
  if (node.vocabulary.empty()) return std::nullopt;
  const TermMatrix matrix(sample.text, node, pool);
  node.weights.resize(node.vocabulary.size() * score_count);
  std::vector<TextScoreNode> fold_nodes(kTextFoldCount + 1, node);  // the last uses all rows
  std::vector<std::vector<double>> oof_scores(score_count,
                                              std::vector<double>(sample.folds.size()));
  pool.parallel_for(fold_nodes.size(), [&](size_t fold, size_t) {
    for (size_t k = 0; k < score_count; ++k) {
      const std::vector<float> coefficients =
          solve_ridge(matrix, sample, k, fold, node.vocabulary.size(), pool);
      for (size_t term = 0; term < coefficients.size(); ++term)
        fold_nodes[fold].weights[term * score_count + k] = coefficients[term];
      for (size_t row = 0; row < sample.folds.size(); ++row) {
        if (sample.folds[row] == static_cast<double>(fold))
          oof_scores[k][row] = matrix.multiply_row(row, coefficients);
      }
    }
  });
  if (!is_informative(sample, oof_scores)) return std::nullopt;
  TableView values =
      score_rows(text, node.output_count(), pool, [&](size_t row) -> const TextScoreNode& {
        return fold_nodes[static_cast<size_t>(folds[row])];
      });
  return TextEncoding{std::move(fold_nodes.back()), std::move(values)};
}

TableView compute_text_values(const TextScoreNode& node, const TextColumn& text, ThreadPool& pool) {
  return score_rows(text, node.output_count(), pool,
                    [&](size_t) -> const TextScoreNode& { return node; });
}

}  // namespace gbdt
