#include "binning/text_column.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gbdt {

TextColumn TextColumn::select_rows(std::span<const RowIndex> row_indices) const {
  const auto selected = std::make_shared<std::vector<uint32_t>>(row_indices.size());
  std::ranges::transform(row_indices, selected->begin(),
                         [&](RowIndex row) { return (*list_indices)[row]; });
  return {column, lists, selected};
}

TextColumn TextColumn::allgather(const RowDistribution& row_distribution) const {
  if (!row_distribution.is_distributed()) return *this;
  const size_t global_row_count = row_distribution.global_row_count();
  std::vector<uint64_t> offsets(global_row_count + 1);
  row_distribution.for_each_row(
      [&](size_t row, size_t global_row) { offsets[global_row + 1] = get_ngrams(row).size(); });
  row_distribution.allreduce_sum(std::span(offsets));
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<uint32_t> hashes(round_up(offsets.back(), 2));  // summed as 64-bit integers
  row_distribution.for_each_row([&](size_t row, size_t global_row) {
    std::ranges::copy(get_ngrams(row), hashes.data() + offsets[global_row]);
  });
  row_distribution.allreduce_sum(std::span(hashes));
  const auto global_lists = std::make_shared<NgramLists>();
  const auto global_indices = std::make_shared<std::vector<uint32_t>>(global_row_count);
  std::iota(global_indices->begin(), global_indices->end(), 0);
  for (size_t row = 0; row < global_row_count; ++row)
    global_lists->append_hashes(
        std::span(hashes).subspan(offsets[row], offsets[row + 1] - offsets[row]));
  return {column, global_lists, global_indices};
}

void TextColumn::copy_to(TableView& table) const {
  table.columns[column] = {list_indices->data(), sizeof(uint32_t), NumberType::u32};
  table.owners.push_back(list_indices);
  table.text_columns[column] = lists;
}

TextColumnBuilder::TextColumnBuilder(ColumnIndex column) : column_(column) {
  lists_->append_hashes({});  // list 0 represents a missing value
}

void TextColumnBuilder::append_batch(const TableView& batch) {
  const NgramLists& batch_lists = *batch.text_columns.at(column_);
  for_each_value<double>(batch.columns[column_], batch.row_count, [&](size_t, double index) {
    list_indices_->push_back(std::isnan(index) ? 0 : lists_->size());
    if (!std::isnan(index)) lists_->append_hashes(batch_lists[static_cast<size_t>(index)]);
  });
}

}  // namespace gbdt
