#include "autotune/feature_candidates.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "autotune/cross_candidates.hpp"
#include "data/time_zone.hpp"
#include "features/sparse_design.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {
namespace {

// A sparse input of the linear term is nonzero in at most this fraction of the rows.
constexpr double kMaxSparseDensity = 0.125;
// With fewer sparse columns than this, the trees can afford to split on each useful one.
constexpr size_t kMinSparseLinearCount = 256;
constexpr double kMaxCombinationCount = 0x1p53;  // the exact integer range of a double

// Returns the indices of up to `max_count` positive gains that satisfy `predicate`, in descending
// order of gain.
template <class Predicate>
std::vector<uint32_t> select_top_gains(std::span<const double> gains, size_t max_count,
                                       const Predicate& predicate) {
  std::vector<uint32_t> indices;
  for (uint32_t index = 0; index < gains.size(); ++index) {
    if (gains[index] > 0 && predicate(index)) indices.push_back(index);
  }
  std::ranges::stable_sort(indices, std::greater(), [&](uint32_t index) { return gains[index]; });
  indices.resize(std::min(indices.size(), max_count));
  return indices;
}

std::vector<DatePartNode> propose_date_parts(const Schema& schema,
                                             const ColumnConstraints& constraints) {
  using enum DatePartNode::Part;
  std::vector<DatePartNode> parts;
  for (ColumnIndex column = 0; column < schema.columns.size(); ++column) {
    const ColumnSchema& column_schema = schema.columns[column];
    if (!column_schema.is_timestamp() ||
        (!constraints.monotone_directions.empty() && constraints.monotone_directions[column] != 0))
      continue;
    const UtcOffsets offsets = load_utc_offsets(column_schema);
    for (const DatePartNode::Part part : {hour, day_of_week, day_of_month, month, day_of_year})
      parts.push_back({column, part, offsets});
  }
  return parts;
}

// Returns std::nullopt unless every category is an integer string, apart from a few that are
// treated as missing-value markers.
std::optional<CategoryLookupNode> make_numeric_string_lookup(const ColumnSchema& column_schema,
                                                             ColumnIndex column) {
  constexpr float kMissingValue = std::numeric_limits<float>::quiet_NaN();
  CategoryLookupNode lookup{column, 1, {kMissingValue}};
  for (const Category& category : column_schema.categories) {
    const auto* text = std::get_if<std::string>(&category);
    if (text == nullptr) return std::nullopt;
    int64_t value = 0;
    const char* end = text->data() + text->size();
    const std::from_chars_result parsed = std::from_chars(text->data(), end, value);
    const bool is_integer = parsed.ec == std::errc() && parsed.ptr == end;
    lookup.values.push_back(is_integer ? static_cast<float>(value) : kMissingValue);
  }
  constexpr ptrdiff_t kMaxMissingMarkerCount = 4;
  if (std::ranges::count_if(lookup.values, [](float value) { return std::isnan(value); }) >
      kMaxMissingMarkerCount)
    return std::nullopt;
  lookup.values.push_back(kMissingValue);  // for an unseen category
  return lookup;
}

// Returns the up to `max_count` mostly-zero `columns` with the most nonzero values, or none if
// there are too few. The labels are not used, so the selection cannot inflate a validation score.
std::vector<ColumnIndex> select_sparse_columns(const TableView& raw_table,
                                               std::span<const ColumnIndex> columns,
                                               size_t max_count, ThreadPool& pool) {
  if (std::min(columns.size(), max_count) < kMinSparseLinearCount) return {};
  const TableView sample =
      allgather_row_sample(raw_table, RowDistribution(raw_table.row_count), 4 * kBlockRows);
  // Batches bound the memory for the entries of dense columns.
  const size_t batch_size = sample.sparse ? columns.size() : kMinSparseLinearCount;
  std::vector<double> nonzero_counts;
  for (size_t first = 0; first < columns.size(); first += batch_size) {
    const auto batch = columns.subspan(first, std::min(batch_size, columns.size() - first));
    for (const std::vector<NonzeroEntry>& entries : read_nonzero_entries(sample, batch, pool))
      nonzero_counts.push_back(static_cast<double>(entries.size()));
  }
  std::vector<ColumnIndex> selected =
      select_top_gains(nonzero_counts, max_count, [&](uint32_t index) {
        return nonzero_counts[index] <= kMaxSparseDensity * static_cast<double>(sample.row_count);
      });
  if (selected.size() < kMinSparseLinearCount) return {};
  for (ColumnIndex& index : selected) index = columns[index];
  std::ranges::sort(selected);
  return selected;
}

}  // namespace

DerivedFeatures propose_unconditional_features(const Schema& schema,
                                               const ColumnConstraints& constraints) {
  DerivedFeatures derived{.date_parts = propose_date_parts(schema, constraints)};
  for (ColumnIndex column = 0; column < schema.columns.size(); ++column) {
    if (schema.columns[column].categories.size() <= kMaxSetSplitCategories) continue;
    if (std::optional<CategoryLookupNode> lookup =
            make_numeric_string_lookup(schema.columns[column], column))
      derived.numeric_string_lookups.push_back(std::move(*lookup));
  }
  return derived;
}

DerivedFeatures propose_candidate_features(const BinnedSubset& subset,
                                           std::span<const double> slot_gains,
                                           const ColumnConstraints& constraints,
                                           CandidateLimits limits, uint64_t seed,
                                           ThreadPool& pool) {
  const std::vector<ColumnSchema>& column_schemas = subset.dataset.schema->columns;
  const std::span<const double> gains = slot_gains.first(column_schemas.size());
  const auto is_unconstrained = [&](ColumnIndex column) {
    return constraints.monotone_directions.empty() || constraints.monotone_directions[column] == 0;
  };
  const auto is_unconstrained_number = [&](ColumnIndex c) {
    return !column_schemas[c].is_categorical && !column_schemas[c].is_text && is_unconstrained(c);
  };
  DerivedFeatures derived;
  const std::vector<ColumnIndex> numeric_columns =
      select_top_gains(gains, 4 * limits.max_numeric_column_count, is_unconstrained_number);
  derived.crosses =
      propose_crosses(subset, numeric_columns, limits.max_numeric_column_count, constraints);
  derived.rotations = sample_rotations(subset, numeric_columns, gains, constraints,
                                       limits.max_rotation_count, seed);
  const std::vector<ColumnIndex> categorical_columns =
      select_top_gains(gains, limits.max_categorical_column_count,
                       [&](ColumnIndex c) { return column_schemas[c].is_categorical; });
  const auto get_category_count = [&](size_t index) {
    return static_cast<double>(column_schemas[categorical_columns[index]].categories.size() + 2);
  };
  for (size_t i = 0; i < categorical_columns.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (can_interact(constraints, categorical_columns[i], categorical_columns[j]) &&
          get_category_count(i) * get_category_count(j) < kMaxCombinationCount)
        derived.category_pairs.push_back({categorical_columns[j], categorical_columns[i]});
    }
  }
  const auto is_linear_input = [&](ColumnIndex c) {
    return is_unconstrained(c) &&
           (limits.allows_linear_categories || !column_schemas[c].is_categorical ||
            column_schemas[c].categories.size() > kMaxSetSplitCategories);
  };
  // A linear term can detect an effect that the trees missed, so columns with zero gain are
  // eligible.
  std::vector<double> priorities(gains.begin(), gains.end());
  for (double& priority : priorities)
    priority = std::max(priority, std::numeric_limits<double>::min());
  if (limits.allows_linear_term)
    derived.linear_columns =
        select_top_gains(priorities, kMaxDenseLinearColumnCount, is_linear_input);
  if (derived.linear_columns.size() < kMaxDenseLinearColumnCount) return derived;
  std::vector<ColumnIndex> other_columns;
  for (ColumnIndex c = 0; c < column_schemas.size(); ++c) {
    if (is_unconstrained_number(c) && std::ranges::count(derived.linear_columns, c) == 0)
      other_columns.push_back(c);
  }
  std::ranges::copy(
      select_sparse_columns(subset.raw_table, other_columns, limits.max_sparse_linear_count, pool),
      std::back_inserter(derived.linear_columns));
  return derived;
}

DerivedFeatures select_best_candidates(DerivedFeatures candidates, std::span<const double> gains,
                                       CandidateLimits limits) {
  const auto select_best = [&]<class T>(const std::vector<T>& items, size_t offset,
                                        size_t max_count) {
    std::vector<T> selected;
    for (const uint32_t index : select_top_gains(gains.subspan(offset, items.size()), max_count,
                                                 [](uint32_t) { return true; }))
      selected.push_back(items[index]);
    return selected;
  };
  candidates.category_pairs =
      select_best(candidates.category_pairs, candidates.crosses.size(), limits.max_pair_count);
  candidates.crosses = select_best(candidates.crosses, 0, limits.max_cross_count);
  return candidates;
}

}  // namespace gbdt
