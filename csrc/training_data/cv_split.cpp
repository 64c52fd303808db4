#include "training_data/cv_split.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/buckets.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// The stratum of each local row: its class, or 0 unless the labels are one column of classes.
struct Strata {
  std::vector<uint16_t> row_strata;
  std::vector<uint64_t> sizes;  // over all workers
  // For each partition and stratum, the stratum's row count in the preceding partitions.
  std::vector<uint64_t> partition_offsets;

  explicit Strata(const LabelInfo& label_info)
      : row_strata(label_info.row_count),
        sizes(is_stratified(label_info) ? label_info.class_count : 1),
        partition_offsets(sizes.size() * label_info.row_distribution.partition_count()) {
    if (is_stratified(label_info)) {
      for_each_value<double>(
          label_info.labels[0], label_info.row_count,
          [&](size_t row, double label) { row_strata[row] = static_cast<uint16_t>(label); });
    }
    // Counts the rows of each partition and stratum, then takes an exclusive prefix sum.
    for_each_row(label_info.row_distribution, [](size_t, uint64_t& row_count) { ++row_count; });
    label_info.row_distribution.allreduce_sum(std::span(partition_offsets));
    for (size_t i = 0; i < partition_offsets.size(); ++i) {
      uint64_t& stratum_size = sizes[i % sizes.size()];
      const uint64_t row_count = partition_offsets[i];
      partition_offsets[i] = stratum_size;
      stratum_size += row_count;
    }
  }

  static bool is_stratified(const LabelInfo& label_info) {
    return label_info.class_count > 0 && label_info.labels.size() == 1;
  }

  size_t operator[](size_t row) const { return row_strata[row]; }

  // Calls visit(row, shuffled_index) with each row's index in a random permutation of its stratum.
  // It advances `partition_offsets`, so it can be called only once.
  template <class Visitor>
  void shuffle_rows(const RowDistribution& distribution, uint64_t seed, const Visitor& visit) {
    for_each_row(distribution, [&](size_t row, uint64_t& index_in_stratum) {
      const size_t stratum = row_strata[row];
      visit(row, permute_index(derive_seed(seed, stratum), index_in_stratum++, sizes[stratum]));
    });
  }

 private:
  // Calls visit(row, element) with the row's element of `partition_offsets`.
  template <class Visitor>
  void for_each_row(const RowDistribution& distribution, const Visitor& visit) {
    for (size_t partition = 0; partition < distribution.partition_count(); ++partition) {
      const IndexRange rows = distribution.get_partition_rows(partition);
      for (size_t row = rows.begin; row < rows.end; ++row)
        visit(row, partition_offsets[partition * sizes.size() + row_strata[row]]);
    }
  }
};

// Returns a validation mask over the local rows.
std::vector<bool> sample_validation_rows(Strata strata, const RowDistribution& distribution,
                                         double validation_fraction, uint64_t seed) {
  std::vector<uint64_t> validation_counts;
  validation_counts.reserve(strata.sizes.size());
  for (const uint64_t size : strata.sizes) {
    validation_counts.push_back(std::min<uint64_t>(
        std::llround(validation_fraction * static_cast<double>(size)), size - 1));
  }
  std::vector<bool> validation_mask(strata.row_strata.size());
  strata.shuffle_rows(distribution, seed, [&](size_t row, uint64_t shuffled_index) {
    validation_mask[row] = shuffled_index < validation_counts[strata[row]];
  });
  return validation_mask;
}

// The groups of all workers, with the strata of their rows. Row indices are global.
class GroupStrata {
 public:
  GroupStrata(const Strata& strata, const RowGroups& groups, const RowDistribution& distribution)
      : gathered_groups_(gather_groups(groups, distribution)),
        groups_(!distribution.is_distributed() ? groups : gathered_groups_),
        row_strata_(distribution.allgather_values(strata.row_strata)),
        stratum_sizes_(strata.sizes) {}

  std::span<const RowIndex> get_rows(size_t group) const { return groups_[group]; }
  size_t get_row_stratum(size_t row) const { return row_strata_[row]; }

  // A group's stratum is the rarest class among its rows.
  size_t find_stratum(size_t group) const {
    const auto get_stratum_size = [&](RowIndex row) { return stratum_sizes_[row_strata_[row]]; };
    return row_strata_[std::ranges::min(groups_[group], {}, get_stratum_size)];
  }

  size_t count_rows(size_t group, size_t stratum) const {
    return std::ranges::count(groups_[group], stratum,
                              [&](RowIndex row) -> size_t { return row_strata_[row]; });
  }

  // Returns the groups in random order within each stratum. Smaller strata come first, because
  // their groups may also contain rows of larger ones.
  std::vector<uint32_t> sample_order(uint64_t seed) const {
    std::vector<uint32_t> strata_by_size(stratum_sizes_.size());
    std::iota(strata_by_size.begin(), strata_by_size.end(), 0);
    std::ranges::stable_sort(strata_by_size, {},
                             [&](uint32_t stratum) { return stratum_sizes_[stratum]; });
    const std::vector<uint32_t> shuffled_groups = sample_permutation(seed, groups_.size());
    const BucketIndex by_stratum(shuffled_groups.size(), stratum_sizes_.size(),
                                 [&](size_t i) { return find_stratum(shuffled_groups[i]); });
    std::vector<uint32_t> order;
    order.reserve(shuffled_groups.size());
    for (const uint32_t stratum : strata_by_size) {
      for (const uint32_t i : by_stratum[stratum]) order.push_back(shuffled_groups[i]);
    }
    return order;
  }

 private:
  // Without a cluster the local groups are already global, so the result is empty and unused.
  static RowGroups gather_groups(const RowGroups& groups, const RowDistribution& distribution) {
    if (!distribution.is_distributed()) return {};
    return RowGroups::make_inferred(groups.gather_ids(distribution),
                                    RowDistribution(distribution.global_row_count()));
  }

  RowGroups gathered_groups_;
  const RowGroups& groups_;
  std::vector<uint16_t> row_strata_;
  std::vector<uint64_t> stratum_sizes_;
};

// Returns a validation mask over the local rows. In random order, it selects each group that brings
// its stratum closer to `validation_fraction`. If none does, it selects the first eligible group.
std::vector<bool> sample_validation_groups(const Strata& strata, const RowGroups& groups,
                                           const RowDistribution& distribution,
                                           double validation_fraction, uint64_t seed) {
  const GroupStrata global_groups(strata, groups, distribution);
  std::vector<bool> validation_mask(strata.row_strata.size());
  std::vector<uint64_t> validation_counts(strata.sizes.size());
  // A group is eligible if every class keeps a training row without it.
  const auto try_hold_out = [&](uint32_t group) {
    bool is_eligible = true;
    for (const RowIndex row : global_groups.get_rows(group)) {
      const size_t stratum = global_groups.get_row_stratum(row);
      is_eligible &= ++validation_counts[stratum] < strata.sizes[stratum];
    }
    if (!is_eligible) {
      for (const RowIndex row : global_groups.get_rows(group))
        --validation_counts[global_groups.get_row_stratum(row)];
    }
    for (const RowIndex row : groups[group]) validation_mask[row] = is_eligible;
    return is_eligible;
  };
  const std::vector<uint32_t> order = global_groups.sample_order(seed);
  bool has_validation_rows = false;
  for (const uint32_t group : order) {
    const size_t stratum = global_groups.find_stratum(group);
    const size_t added_count = global_groups.count_rows(group, stratum);
    if (static_cast<double>(2 * validation_counts[stratum] + added_count) <=
        2 * validation_fraction * static_cast<double>(strata.sizes[stratum]))
      has_validation_rows |= try_hold_out(group);
  }
  for (size_t i = 0; i < order.size() && !has_validation_rows; ++i)
    has_validation_rows = try_hold_out(order[i]);
  return validation_mask;
}

// Assigns the shuffled rows of each stratum to the folds round-robin.
std::vector<uint32_t> assign_row_folds(Strata strata, const RowDistribution& distribution,
                                       size_t fold_count, uint64_t seed) {
  std::vector<uint32_t> row_folds(strata.row_strata.size());
  std::vector<uint64_t> stratum_offsets(strata.sizes.size());
  std::exclusive_scan(strata.sizes.begin(), strata.sizes.end(), stratum_offsets.begin(),
                      uint64_t{0});
  strata.shuffle_rows(distribution, seed, [&](size_t row, uint64_t shuffled_index) {
    row_folds[row] = (stratum_offsets[strata[row]] + shuffled_index) % fold_count;
  });
  return row_folds;
}

// Assigns each group to the fold with the fewest rows of its stratum. Ties go to the smallest fold.
std::vector<uint32_t> assign_group_folds(const Strata& strata, const RowGroups& groups,
                                         const RowDistribution& distribution, size_t fold_count,
                                         uint64_t seed) {
  const GroupStrata global_groups(strata, groups, distribution);
  std::vector<uint32_t> row_folds(strata.row_strata.size());
  std::vector<size_t> fold_sizes(fold_count);
  std::vector<size_t> stratum_fold_counts(strata.sizes.size() * fold_count);
  for (const uint32_t group : global_groups.sample_order(seed)) {
    const size_t* row_counts = &stratum_fold_counts[global_groups.find_stratum(group) * fold_count];
    size_t best_fold = 0;
    for (size_t fold = 1; fold < fold_count; ++fold) {
      if (std::pair(row_counts[fold], fold_sizes[fold]) <
          std::pair(row_counts[best_fold], fold_sizes[best_fold]))
        best_fold = fold;
    }
    fold_sizes[best_fold] += global_groups.get_rows(group).size();
    for (const RowIndex row : global_groups.get_rows(group))
      ++stratum_fold_counts[global_groups.get_row_stratum(row) * fold_count + best_fold];
    for (const RowIndex row : groups[group]) row_folds[row] = best_fold;
  }
  return row_folds;
}

// Removes from `validation_mask` each row with over a tenth of its stratum's weight, which would
// dominate early stopping. Then removes each group that has a training row.
void exclude_dominant_rows(const LabelInfo& label_info, const Strata& strata,
                           const RowGroups& groups, std::vector<bool>& validation_mask) {
  constexpr uint64_t kMinStratumSize = 100;
  std::vector<double> weight_fractions{1};
  if (label_info.is_weighted && Strata::is_stratified(label_info))
    weight_fractions = label_info.compute_class_fractions(label_info.class_count);
  for (size_t row = 0; row < label_info.weights.size(); ++row) {
    if (strata.sizes[strata[row]] >= kMinStratumSize &&
        10 * label_info.weights[row] > weight_fractions[strata[row]] * label_info.total_row_count())
      validation_mask[row] = false;
  }
  if (groups.size() == 0) return;
  std::vector<uint64_t> training_counts(groups.size());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const RowIndex row : groups[group]) training_counts[group] += validation_mask[row] ? 0 : 1;
  }
  label_info.row_distribution.allreduce_sum(std::span(training_counts));
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const RowIndex row : groups[group]) validation_mask[row] = training_counts[group] == 0;
  }
}

CVSplit convert_mask_to_split(const std::vector<bool>& validation_mask,
                              const RowDistribution& distribution) {
  CVSplit split;
  split.training_rows.reserve(validation_mask.size());
  for (RowIndex row = 0; row < validation_mask.size(); ++row) {
    if (validation_mask[row]) {
      split.validation_rows.push_back(row);
    } else {
      split.training_rows.push_back(row);
    }
  }
  split.has_validation_rows = distribution.allreduce(split.validation_rows.size()) > 0;
  return split;
}

}  // namespace

CVSplit make_holdout_split(const LabelInfo& label_info, const RowGroups& groups,
                           double validation_fraction, uint64_t seed) {
  const RowDistribution& distribution = label_info.row_distribution;
  const Strata strata(label_info);
  std::vector<bool> validation_mask =
      groups.size() > 0
          ? sample_validation_groups(strata, groups, distribution, validation_fraction, seed)
          : sample_validation_rows(strata, distribution, validation_fraction, seed);
  exclude_dominant_rows(label_info, strata, groups, validation_mask);
  return convert_mask_to_split(validation_mask, distribution);
}

std::vector<CVSplit> make_kfold_splits(const LabelInfo& label_info, const RowGroups& groups,
                                       size_t fold_count, uint64_t seed) {
  const RowDistribution& distribution = label_info.row_distribution;
  const Strata strata(label_info);
  const std::vector<uint32_t> row_folds =
      groups.size() > 0 ? assign_group_folds(strata, groups, distribution, fold_count, seed)
                        : assign_row_folds(strata, distribution, fold_count, seed);
  std::vector<CVSplit> splits;
  for (size_t fold = 0; fold < fold_count; ++fold) {
    std::vector<uint64_t> training_counts(strata.sizes.size());
    for (size_t row = 0; row < row_folds.size(); ++row)
      training_counts[strata[row]] += row_folds[row] != fold ? 1 : 0;
    distribution.allreduce_sum(std::span(training_counts));
    std::vector<bool> validation_mask(row_folds.size());
    for (size_t row = 0; row < row_folds.size(); ++row)
      validation_mask[row] = row_folds[row] == fold && training_counts[strata[row]] > 0;
    exclude_dominant_rows(label_info, strata, groups, validation_mask);
    CVSplit split = convert_mask_to_split(validation_mask, distribution);
    if (split.has_validation_rows) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace gbdt
