#include "autotune/trial_rows.hpp"

#include <algorithm>

#include "runtime/random.hpp"

namespace gbdt {
namespace {

// operator+= takes the minimum, so that RowDistribution::allreduce() computes a global minimum.
struct MinIndex {
  size_t value;

  MinIndex& operator+=(MinIndex other) {
    value = std::min(value, other.value);
    return *this;
  }
};

}  // namespace

std::vector<RowIndex> sample_trial_rows(const BinnedSubset& full_dataset,
                                        std::span<const CVSplit> splits, size_t max_row_count) {
  const RowDistribution& row_distribution = full_dataset.label_info.row_distribution;
  const size_t global_row_count = row_distribution.global_row_count();
  std::vector<uint8_t> is_sampled(row_distribution.local_row_count());
  row_distribution.for_each_row([&](size_t row, size_t global_row) {
    is_sampled[row] = sample_integer(1, global_row, global_row_count) < max_row_count;
  });
  // If fewer than 100 groups would be sampled, the variance is too high, so rows are sampled
  // instead.
  const size_t group_count = full_dataset.groups.size() * max_row_count < 100 * global_row_count
                                 ? 0
                                 : full_dataset.groups.size();
  for (size_t group = 0; group < group_count; ++group) {
    for (const RowIndex row : full_dataset.groups[group])
      is_sampled[row] = sample_integer(1, group, global_row_count) < max_row_count;
  }
  // Includes the globally first training and validation row of each split, so neither set is empty.
  for (const CVSplit& split : splits) {
    for (const std::vector<RowIndex>* split_rows : {&split.training_rows, &split.validation_rows}) {
      MinIndex first_row{global_row_count};
      if (!split_rows->empty())
        row_distribution.for_each_partition_range(
            {split_rows->front(), split_rows->front() + size_t{1}},
            [&](IndexRange, size_t global_row) { first_row = {global_row}; });
      first_row = row_distribution.allreduce(first_row);
      if (row_distribution.to_local_range({first_row.value, first_row.value + 1}).size() > 0)
        is_sampled[split_rows->front()] = 1;
    }
  }
  std::vector<RowIndex> rows;
  for (RowIndex row = 0; row < is_sampled.size(); ++row) {
    if (is_sampled[row] != 0) rows.push_back(row);
  }
  return rows;
}

std::vector<RowIndex> get_sample_indices(std::span<const RowIndex> split_rows,
                                         std::span<const RowIndex> sampled_rows,
                                         const RowDistribution& row_distribution) {
  const AlignedBuffer<uint8_t> is_in_split =
      row_distribution.allgather_columns<uint8_t>(1, [&](size_t, IndexRange range, uint8_t* out) {
        for (const RowIndex row : sampled_rows.subspan(range.begin, range.size()))
          *out++ = std::ranges::binary_search(split_rows, row) ? 1 : 0;
      });
  std::vector<RowIndex> indices;
  for (RowIndex index = 0; index < row_distribution.global_row_count(); ++index) {
    if (is_in_split[index] != 0) indices.push_back(index);
  }
  return indices;
}

void allgather_trial_rows(TrainingInput& training_input, BinnedSubset& subset) {
  const RowDistribution row_distribution = subset.label_info.row_distribution;
  const auto allgather_in_place = [&](std::span<Column> columns) {
    const TableView local_table{training_input.row_count(), {columns.begin(), columns.end()}};
    std::ranges::copy(
        keep_alive(training_input.table.owners,
                   allgather_table(local_table.select_rows(subset.row_subset), row_distribution))
            .columns,
        columns.begin());
  };
  allgather_in_place(training_input.labels);
  allgather_in_place(training_input.offsets);
  for (std::optional<Column>* column :
       {&training_input.weights, &training_input.group_ids, &training_input.query_ids}) {
    if (*column) allgather_in_place({&**column, 1});
  }
  training_input.table.row_count = row_distribution.global_row_count();
  training_input.row_distribution.reset();
  TableView raw_table = allgather_table(subset.raw_table, row_distribution);
  const RowGroups groups = std::move(subset.groups);
  subset = BinnedSubset(subset.dataset.allgather(row_distribution), training_input, std::nullopt);
  if (groups.is_inferred)
    subset.groups = RowGroups::make_inferred(groups.gather_ids(row_distribution),
                                             subset.label_info.row_distribution);
  subset.raw_table = std::move(raw_table);
}

}  // namespace gbdt
