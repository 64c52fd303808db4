// A text column of a binned dataset: the n-grams of each row, which do not depend on the labels.
#pragma once

#include "data/table.hpp"
#include "distributed/row_distribution.hpp"
#include "runtime/types.hpp"

namespace gbdt {

struct TextColumn {
  ColumnIndex column = 0;
  std::shared_ptr<const NgramLists> lists;
  std::shared_ptr<const std::vector<uint32_t>> list_indices;  // by row

  size_t row_count() const { return list_indices->size(); }
  std::span<const uint32_t> get_ngrams(size_t row) const { return (*lists)[(*list_indices)[row]]; }

  TextColumn select_rows(std::span<const RowIndex> row_indices) const;
  // Returns the rows of every worker. Collective.
  TextColumn allgather(const RowDistribution& row_distribution) const;
  // Makes this the text column at index `column` of `table`, which must have the same row count.
  void copy_to(TableView& table) const;
};

// Concatenates one text column of a table's batches.
class TextColumnBuilder {
 public:
  explicit TextColumnBuilder(ColumnIndex column);

  void append_batch(const TableView& batch);
  TextColumn get_column() const { return {column_, lists_, list_indices_}; }

 private:
  ColumnIndex column_;
  std::shared_ptr<NgramLists> lists_ = std::make_shared<NgramLists>();
  std::shared_ptr<std::vector<uint32_t>> list_indices_ = std::make_shared<std::vector<uint32_t>>();
};

}  // namespace gbdt
