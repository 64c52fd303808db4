#include "features/target_encoding.hpp"

#include <cmath>
#include <unordered_map>

#include "features/derived_features.hpp"
#include "features/stages.hpp"
#include "features/text_encoder.hpp"
#include "loss/score_passes.hpp"
#include "runtime/assert.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// Smoothing prior: each category's hessian sum includes `kPriorRowCount` average rows with zero
// gradient.
constexpr double kPriorRowCount = 4;

// In boosting, a category with this effective sample size is frequent, because its encoding is
// insensitive to any single label.
constexpr double kFrequentEffectiveRowCount = 100;
// A category is also frequent if it has kMinFrequentRowCount rows, and the variance between
// categories is kFrequentSignalToNoiseRatio times the sampling variance of its encoding.
constexpr double kMinFrequentRowCount = 10;
constexpr double kFrequentSignalToNoiseRatio = 30;

// The fixed-point representation of 1. The absolute gradients, and the hessians, sum to at most 1.
constexpr double kFixedPointScale = 0x1p61;

using FixedPointPair = GradientPair<int64_t>;

std::vector<FixedPointPair> convert_to_fixed_point(const EncodingTargets& targets, size_t component,
                                                   size_t row_count) {
  std::vector<FixedPointPair> derivatives(row_count);
  for (size_t row = 0; row < row_count; ++row)
    derivatives[row] = {
        static_cast<int64_t>(*targets.gradients.data_at(component, row) * kFixedPointScale),
        static_cast<int64_t>(*targets.hessians.data_at(component, row) * kFixedPointScale)};
  return derivatives;
}

// The sums over all workers of one output's absolute and squared gradients.
struct GradientMoments {
  double absolute_sum = 0;
  double square_sum = 0;
  double row_count = 0;
};

GradientMoments compute_gradient_moments(const EncodingTargets& targets, size_t component,
                                         const RowDistribution& row_distribution,
                                         ThreadPool& pool) {
  const auto [absolute_sum, square_sum] = row_distribution.allreduce(
      pool.parallel_sum_blocks(row_distribution.local_row_count(), [&](IndexRange block) {
        Block<double> absolute;
        Block<double> squared;
        for (size_t i = 0; i < block.size(); ++i) {
          absolute[i] = std::abs(*targets.gradients.data_at(component, block.begin + i));
          squared[i] = absolute[i] * absolute[i];
        }
        return GradientPair<ExactSum>{{absolute.data(), block.size()},
                                      {squared.data(), block.size()}};
      }));
  return {absolute_sum.value(), square_sum.value(),
          static_cast<double>(row_distribution.global_row_count())};
}

// Returns the variance of the Newton steps within categories, divided by the variance between the
// categories that have at least kMinFrequentRowCount rows: a one-way analysis of variance. Rarer
// categories are excluded, because one outlier could dominate their variance.
double estimate_variance_ratio(std::span<const FixedPointPair> category_sums,
                               const CategoryLookupNode& lookup, const GradientMoments& moments) {
  double within_variance = moments.row_count * moments.square_sum;
  double degrees_of_freedom = moments.row_count;
  GradientPair<double> included_sums{};
  double included_square_sum = 0;
  double included_count = 0;
  for (size_t entry_index = 0; entry_index < category_sums.size(); ++entry_index) {
    const double gradient =
        static_cast<double>(category_sums[entry_index].gradient) / kFixedPointScale;
    const double hessian =
        static_cast<double>(category_sums[entry_index].hessian) / kFixedPointScale;
    if (hessian <= 0) continue;
    const double explained_variance = gradient * gradient / hessian;
    within_variance -= explained_variance;
    --degrees_of_freedom;
    if (lookup.values[(entry_index + 1) * lookup.value_count - 1] < kMinFrequentRowCount) continue;
    included_sums += {gradient, hessian};
    included_square_sum += explained_variance;
    ++included_count;
  }
  if (included_count < 2) return HUGE_VAL;
  within_variance = std::max(within_variance, 0.0) * moments.row_count / degrees_of_freedom;
  const double excess_square_sum =
      included_square_sum -
      included_sums.gradient * included_sums.gradient / included_sums.hessian -
      (included_count - 1) * within_variance / moments.row_count;
  return excess_square_sum > 0 ? within_variance * included_sums.hessian / excess_square_sum
                               : HUGE_VAL;
}

// Returns the row count that gives an effective sample size of kFrequentEffectiveRowCount.
double compute_stable_row_count(const GradientMoments& moments) {
  return moments.absolute_sum > 0
             ? kFrequentEffectiveRowCount * moments.row_count * moments.square_sum /
                   (moments.absolute_sum * moments.absolute_sum)
             : HUGE_VAL;
}

// The gradient and hessian sums of one output for each category of one column. Entry 0 is for
// missing values, and category `id` is at entry `id` + 1.
class CategorySums {
 public:
  CategorySums(const BinnedDataset::HighCardinalityColumn& column,
               std::span<const FixedPointPair> derivatives, double prior_hessian)
      : category_ids_(column.category_ids->data()),
        derivatives_(derivatives),
        prior_hessian_(prior_hessian),
        sums_(column.category_count + 2) {}

  std::span<const FixedPointPair> get_sums() const { return sums_; }

  float compute_encoding(size_t entry_index) const {
    return static_cast<float>(-static_cast<double>(sums_[entry_index].gradient) /
                              (static_cast<double>(sums_[entry_index].hessian) + prior_hessian_));
  }

  void write_encodings(std::span<const RowIndex> rows, float* encodings) const {
    for (const RowIndex row : rows) encodings[row] = compute_encoding(category_ids_[row] + 1);
  }

  void add_rows(std::span<const RowIndex> rows, int64_t sign = 1) {
    for (const RowIndex row : rows)
      sums_[category_ids_[row] + 1] +=
          {sign * derivatives_[row].gradient, sign * derivatives_[row].hessian};
  }

  // Adds the rows of all workers stage by stage, and encodes each local row with the earlier
  // stages.
  void write_ordered_encodings(const BucketIndex& stages, Communicator& communicator,
                               float* encodings) {
    // A round trip costs more than a stage, so stages share a message up to this many sums.
    constexpr size_t kMaxMessageSumCount = size_t{1} << 16;
    const size_t batch_size = std::max<size_t>(kMaxMessageSumCount / sums_.size(), 1);
    for (size_t first_stage = 0; first_stage < kStageCount; first_stage += batch_size) {
      const IndexRange batch{first_stage, std::min(first_stage + batch_size, kStageCount)};
      const auto remote_sums = gather_remote_sums(stages, batch, communicator);
      for (size_t stage = batch.begin; stage < batch.end; ++stage) {
        write_encodings(stages[stage], encodings);
        add_rows(stages[stage]);
        for (const auto& [entry_index, sums] : remote_sums[stage - batch.begin])
          sums_.at(entry_index) += sums;
      }
    }
  }

  // Writes each row's encoding computed without that row, or without its group if there are groups.
  void write_leave_one_out_encodings(const RowGroups& groups, float* encodings) {
    const auto write_excluding = [&](std::span<const RowIndex> rows) {
      add_rows(rows, -1);
      write_encodings(rows, encodings);
      add_rows(rows);
    };
    for (size_t group = 0; group < groups.size(); ++group) write_excluding(groups[group]);
    for (RowIndex row = 0; groups.size() == 0 && row < derivatives_.size(); ++row)
      write_excluding({&row, 1});
  }

 private:
  using StageSums = std::vector<std::pair<uint32_t, FixedPointPair>>;

  // Returns the other workers' sums for each stage of `batch`. A worker sends only the categories
  // that occur in its rows of the stage.
  std::vector<StageSums> gather_remote_sums(const BucketIndex& stages, IndexRange batch,
                                            Communicator& communicator) const {
    std::vector<StageSums> remote_sums(batch.size());
    if (!communicator.is_distributed()) return remote_sums;
    MessageWriter writer;
    for (size_t stage = batch.begin; stage < batch.end; ++stage) {
      std::unordered_map<uint32_t, FixedPointPair> local_sums;
      for (const RowIndex row : stages[stage])
        local_sums[category_ids_[row] + 1] += derivatives_[row];
      writer.write(local_sums.size());
      for (const auto& [entry_index, sums] : local_sums) {
        writer.write(entry_index);
        writer.write(sums);
      }
    }
    communicator.allgather(writer, [&](MessageReader& reader) {
      for (StageSums& stage_sums : remote_sums) {
        for (auto count = reader.read<size_t>(); count > 0; --count) {
          const auto entry_index = reader.read<uint32_t>();
          stage_sums.emplace_back(entry_index, reader.read<FixedPointPair>());
        }
      }
    });
    return remote_sums;
  }

  const int32_t* category_ids_;
  std::span<const FixedPointPair> derivatives_;
  double prior_hessian_;
  std::vector<FixedPointPair> sums_;
};

// Adds to counts[id + 1] the number of groups, over all workers, that contain category `id`.
void count_category_groups(std::span<const int32_t> category_ids, const RowGroups& groups,
                           const RowDistribution& row_distribution, std::span<uint64_t> counts) {
  const std::vector<uint32_t> group_ids = groups.gather_ids(row_distribution);
  const std::vector<int32_t> global_ids =
      row_distribution.allgather_values(std::vector(category_ids.begin(), category_ids.end()));
  const BucketIndex rows_by_group(group_ids.size(), groups.size(),
                                  [&](size_t row) { return group_ids[row]; });
  std::vector<size_t> last_groups(counts.size(), groups.size());
  for (const RowIndex row : rows_by_group.indices) {
    const size_t entry_index = global_ids[row] + 1;
    if (last_groups[entry_index] != group_ids[row]) ++counts[entry_index];
    last_groups[entry_index] = group_ids[row];
  }
}

// Stores each category's count as the last value of its entry in `lookup`. It counts groups if
// there are any, because a row count would reveal how many copies a training row has.
// `training_counts` receives the count of each training row's category excluding that row or group,
// as for a new row.
void fit_category_counts(std::span<const int32_t> category_ids, const RowGroups& groups,
                         const RowDistribution& row_distribution, CategoryLookupNode& lookup,
                         float* training_counts) {
  std::vector<uint64_t> counts(lookup.values.size() / lookup.value_count);
  if (groups.size() > 0) {
    count_category_groups(category_ids, groups, row_distribution, counts);
  } else {
    for (const int32_t id : category_ids) ++counts[id + 1];
    row_distribution.allreduce_sum(std::span(counts));
  }
  for (size_t row = 0; row < category_ids.size(); ++row)
    training_counts[row] = static_cast<float>(counts[category_ids[row] + 1] - 1);
  for (size_t entry_index = 0; entry_index < counts.size(); ++entry_index) {
    lookup.values[(entry_index + 1) * lookup.value_count - 1] =
        static_cast<float>(counts[entry_index]);
  }
}

// Appends `count` uninitialized float columns to `table`, and returns pointers to their values.
std::vector<float*> allocate_float_columns(TableView& table, size_t count) {
  require_memory(4.0 * static_cast<double>(count * table.row_count),
                 "target encoding of categorical columns");
  std::vector<float*> columns;
  for (size_t c = 0; c < count; ++c) {
    columns.push_back(keep_alive(table.owners, AlignedBuffer<float>(table.row_count)).data());
    table.columns.push_back(Column::from_values(columns.back()));
  }
  return columns;
}

void append_columns(const TableView& source, TableView& table) {
  std::ranges::copy(source.columns, std::back_inserter(table.columns));
  std::ranges::copy(source.owners, std::back_inserter(table.owners));
}

}  // namespace

TargetEncoder::TargetEncoder(const BinnedSubset& subset, const Loss& loss,
                             const ScoreMatrix& base_scores, uint64_t seed, ThreadPool& pool,
                             bool include_leave_one_out)
    : ordered_values{subset.dataset.row_count(), {}},
      leave_one_out_values{subset.dataset.row_count(), {}},
      first_slot_(subset.dataset.schema->columns.size() + subset.derived_nodes.size()) {
  if (!needs_target_encoding(subset.dataset)) return;
  const LabelInfo& label_info = loss.label_info();
  const EncodingTargets targets = compute_encoding_targets(loss, base_scores, pool);
  fit_category_lookups(subset, label_info, targets, seed, pool, include_leave_one_out);
  for (const TextColumn& text : subset.dataset.text_columns) {
    auto encoding = fit_text_encoding(text, label_info, targets, subset.groups, seed, pool);
    if (!encoding) continue;
    nodes.emplace_back(std::move(encoding->node));
    append_columns(encoding->training_values, ordered_values);
    if (include_leave_one_out) append_columns(encoding->training_values, leave_one_out_values);
  }
  if (!nodes.empty()) fit_thresholds(label_info.row_distribution, subset.dataset.max_bins, pool);
}

void TargetEncoder::fit_category_lookups(const BinnedSubset& subset, const LabelInfo& label_info,
                                         const EncodingTargets& targets, uint64_t seed,
                                         ThreadPool& pool, bool include_leave_one_out) {
  const BinnedDataset& dataset = subset.dataset;
  const RowGroups& groups = subset.groups;
  const RowDistribution& row_distribution = label_info.row_distribution;
  const size_t value_count = targets.gradients.output_count() + 1;
  std::vector<CategoryLookupNode> lookups;
  const std::vector<float*> ordered_columns =
      allocate_float_columns(ordered_values, value_count * dataset.high_cardinality_columns.size());
  const std::vector<float*> leave_one_out_columns =
      include_leave_one_out ? allocate_float_columns(leave_one_out_values, ordered_columns.size())
                            : std::vector<float*>(ordered_columns.size());
  for (const BinnedDataset::HighCardinalityColumn& column : dataset.high_cardinality_columns) {
    const size_t entry_count = column.category_count + 2;
    lookups.push_back({.column = column.column,
                       .value_count = static_cast<uint32_t>(value_count),
                       .values = std::vector<float>(entry_count * value_count)});
  }
  const BucketIndex stages = assign_stages(row_distribution, groups, seed);
  const double prior_hessian = kPriorRowCount * label_info.estimate_median_weight() *
                               kFixedPointScale / label_info.total_row_count();
  // With user-defined groups no category is frequent, because one group may dominate its rows.
  const bool has_user_groups = groups.size() > 0 && !groups.is_inferred;
  for (size_t k = 0; k + 1 < value_count; ++k) {
    const std::vector<FixedPointPair> derivatives =
        convert_to_fixed_point(targets, k, dataset.row_count());
    const GradientMoments moments = compute_gradient_moments(targets, k, row_distribution, pool);
    // A forest's trees are deep enough to overfit the categories of a column without signal.
    const double stable_row_count =
        include_leave_one_out ? HUGE_VAL : compute_stable_row_count(moments);
    row_distribution.run_collective_tasks(pool, lookups.size(), [&](size_t c) {
      const BinnedDataset::HighCardinalityColumn& column = dataset.high_cardinality_columns[c];
      CategorySums sums(column, derivatives, prior_hessian);
      sums.write_ordered_encodings(stages, row_distribution.communicator(),
                                   ordered_columns[c * value_count + k]);
      for (size_t entry_index = 0; entry_index < column.category_count + 2; ++entry_index)
        lookups[c].values[entry_index * value_count + k] = sums.compute_encoding(entry_index);
      if (include_leave_one_out)
        sums.write_leave_one_out_encodings(groups, leave_one_out_columns[c * value_count + k]);
      const size_t count_column = (c + 1) * value_count - 1;
      if (k == 0)
        fit_category_counts(column.category_ids->span(), groups, row_distribution, lookups[c],
                            ordered_columns[count_column]);
      if (k == 0 && include_leave_one_out)
        std::copy_n(ordered_columns[count_column], dataset.row_count(),
                    leave_one_out_columns[count_column]);
      if (has_user_groups) return;
      const double variance_ratio = estimate_variance_ratio(sums.get_sums(), lookups[c], moments);
      const double frequent_row_count =
          std::min(stable_row_count,
                   std::max(kFrequentSignalToNoiseRatio * variance_ratio, kMinFrequentRowCount));
      for (size_t row = 0; row < dataset.row_count(); ++row) {
        const float* values = lookups[c].get_values((*column.category_ids)[row]);
        if (values[value_count - 1] >= frequent_row_count)
          ordered_columns[c * value_count + k][row] = values[k];
      }
    });
  }
  std::ranges::move(lookups, std::back_inserter(nodes));
}

TableView TargetEncoder::transform_dataset(const BinnedDataset& dataset, ThreadPool& pool) const {
  TableView table{dataset.row_count(), {}};
  const size_t value_count = nodes.empty() ? 0 : get_output_count(nodes[0]);
  const std::vector<float*> columns =
      allocate_float_columns(table, value_count * dataset.high_cardinality_columns.size());
  pool.parallel_for(columns.size(), [&](size_t task, size_t) {
    const auto& lookup = std::get<CategoryLookupNode>(nodes[task / value_count]);
    const AlignedBuffer<int32_t>& category_ids =
        *dataset.high_cardinality_columns[task / value_count].category_ids;
    for (size_t row = 0; row < category_ids.size(); ++row)
      columns[task][row] = lookup.get_values(category_ids[row])[task % value_count];
  });
  for (const Node& node : std::span(nodes).subspan(dataset.high_cardinality_columns.size())) {
    const auto& text_score = std::get<TextScoreNode>(node);
    const TextColumn& text =
        *std::ranges::find(dataset.text_columns, text_score.column, &TextColumn::column);
    append_columns(compute_text_values(text_score, text, pool), table);
  }
  return table;
}

void TargetEncoder::fit_thresholds(const RowDistribution& row_distribution, size_t max_bins,
                                   ThreadPool& pool) {
  const size_t outputs_per_node = get_output_count(nodes[0]);
  GBDT_ASSERT(ordered_values.columns.size() == nodes.size() * outputs_per_node);
  features_ = make_numeric_features(ordered_values, row_distribution, first_slot_, max_bins, pool);
  for (Feature& feature : features_)
    feature.column = get_input_slots(nodes[(feature.slot - first_slot_) / outputs_per_node])[0];
}

}  // namespace gbdt
