#include "duplicates/linkage.hpp"

#include <algorithm>

#include "data/input_table.hpp"
#include "runtime/buckets.hpp"
#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

constexpr size_t kBlockingPassCount = 12;
constexpr size_t kBlockingWindow = 4;

struct KeyedRow {
  uint64_t key;
  RowIndex row;

  auto operator<=>(const KeyedRow&) const = default;
};

// A row's key is the sum over the columns of a value for its bin.
using KeyTables = std::vector<std::array<uint64_t, 256>>;

std::vector<KeyedRow> sort_by_key(const Sketch& sketch, const KeyTables& tables, ThreadPool& pool) {
  require_memory(static_cast<double>(sizeof(KeyedRow) * sketch.row_count() *
                                     std::min(pool.size(), kBlockingPassCount)),
                 "finding duplicate rows");
  std::vector<KeyedRow> rows(sketch.row_count());
  for_each_block({0, rows.size()}, [&](IndexRange block) {
    pool.throw_if_cancelled();
    for (size_t row = block.begin; row < block.end; ++row) rows[row].row = row;
    for (size_t column_index = 0; column_index < tables.size(); ++column_index) {
      const uint8_t* bins = sketch.columns[column_index].bins;
      for (size_t row = block.begin; row < block.end; ++row)
        rows[row].key += tables[column_index][bins[row]];
    }
  });
  size_t comparison_count = 0;
  std::ranges::sort(rows, [&](const KeyedRow& left, const KeyedRow& right) {
    poll_cancellation(pool, comparison_count++);
    return left < right;
  });
  return rows;
}

bool has_matching_labels(const Sketch& sketch, const MatchRule& rule, size_t row,
                         size_t other_row) {
  return !rule.requires_equal_labels || sketch.has_equal_labels(row, other_row);
}

void link_equal_rows(const Sketch& sketch, const MatchRule& rule, DisjointSets& sets,
                     ThreadPool& pool) {
  KeyTables hashes(sketch.columns.size());
  for (size_t column_index = 0; column_index < hashes.size(); ++column_index) {
    for (size_t bin = 0; bin < 256 && has_column(rule.columns, column_index); ++bin)
      hashes[column_index][bin] = derive_seed(0, 256 * column_index + bin);
  }
  const std::vector<KeyedRow> rows = sort_by_key(sketch, hashes, pool);
  for (size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].key == rows[i - 1].key &&
        has_matching_labels(sketch, rule, rows[i].row, rows[i - 1].row))
      sets.merge(rows[i].row, rows[i - 1].row);
  }
}

// Locality-sensitive keys. Each bit is a test on one column that separates two random rows.
KeyTables sample_key_tables(const Sketch& sketch, uint64_t seed) {
  constexpr size_t kMaxAttemptCount = 4096;
  KeyTables tables(sketch.columns.size());
  uint64_t bit = uint64_t{1} << 63;
  for (size_t attempt = 0; attempt < kMaxAttemptCount && bit != 0; ++attempt) {
    const uint64_t attempt_seed = derive_seed(seed, attempt);
    const size_t column_index = sample_integer(attempt_seed, 0, tables.size());
    const SketchColumn& column = sketch.columns[column_index];
    const size_t row = sample_integer(attempt_seed, 1, sketch.row_count());
    const size_t other_row = sample_integer(attempt_seed, 2, sketch.row_count());
    if (sketch.compute_distance(row, other_row, ColumnMask{1} << column_index) <
        kMaxColumnDistance / 2)
      continue;
    const int threshold =
        (column.positions[column.bins[row]] + column.positions[column.bins[other_row]]) / 2;
    for (size_t bin = 0; bin < 256; ++bin) {
      const bool is_bit_set = column.is_categorical ? derive_seed(attempt_seed, 3 + bin) % 2 == 0
                                                    : column.positions[bin] > threshold;
      if (is_bit_set) tables[column_index][bin] |= bit;
    }
    bit >>= 1;
  }
  return tables;
}

// Sorted-neighborhood blocking: each pass compares the rows that are close in one random order.
void link_near_rows(const Sketch& sketch, const MatchRule& rule, DisjointSets& sets,
                    ThreadPool& pool) {
  for (size_t first_pass = 0; first_pass < kBlockingPassCount; first_pass += pool.size()) {
    std::vector<std::vector<std::pair<RowIndex, RowIndex>>> matches(
        std::min(pool.size(), kBlockingPassCount - first_pass));
    const std::vector<RowIndex> roots = DisjointSets(sets).get_roots();
    pool.parallel_for(matches.size(), [&](size_t task, size_t) {
      const std::vector<KeyedRow> rows =
          sort_by_key(sketch, sample_key_tables(sketch, derive_seed(0, first_pass + task)), pool);
      for (size_t i = 1; i < rows.size(); ++i) {
        if (i % kBlockRows == 0) pool.throw_if_cancelled();
        for (size_t j = i - std::min(i, kBlockingWindow); j < i; ++j) {
          if (roots[rows[i].row] != roots[rows[j].row] &&
              has_matching_labels(sketch, rule, rows[i].row, rows[j].row) &&
              sketch.compute_distance(rows[i].row, rows[j].row, rule.columns) <= rule.radius)
            matches[task].emplace_back(rows[i].row, rows[j].row);
        }
      }
    });
    for (const auto& pairs : matches) {
      for (const auto& [row, other_row] : pairs) sets.merge(row, other_row);
    }
  }
}

// Returns the expected row count in the bounding box of `rows`, if `columns` were independent.
double compute_expected_row_count(const Sketch& sketch, std::span<const RowIndex> rows,
                                  ColumnMask columns) {
  auto expected_count = static_cast<double>(sketch.row_count());
  for (size_t column_index = 0; column_index < sketch.columns.size(); ++column_index) {
    if (!has_column(columns, column_index)) continue;
    const SketchColumn& column = sketch.columns[column_index];
    const auto [min_row, max_row] =
        std::ranges::minmax(rows, {}, [&](RowIndex row) { return column.bins[row]; });
    if (!column.is_categorical || column.bins[min_row] == column.bins[max_row])
      expected_count *= column.get_frequency(column.bins[min_row], column.bins[max_row]);
  }
  return expected_count;
}

}  // namespace

std::vector<RowIndex> link_rows(const Sketch& sketch, const MatchRule& rule, ThreadPool& pool) {
  const size_t row_count = sketch.row_count();
  DisjointSets sets(row_count);
  link_equal_rows(sketch, rule, sets, pool);
  if (rule.radius) link_near_rows(sketch, rule, sets, pool);
  std::vector<RowIndex> roots = std::move(sets).get_roots();
  const BucketIndex components(row_count, row_count, [&](size_t row) { return roots[row]; });
  pool.parallel_for_blocks(row_count, [&](IndexRange block) {
    for (size_t root = block.begin; root < block.end; ++root) {
      const std::span<const RowIndex> rows = components[root];
      if (rows.size() < 2) continue;
      if (rows.size() * kMinTableToGroupRatio <= row_count &&
          (rule.requires_equal_labels ||
           static_cast<double>(rows.size() - 1) >=
               kMinExcessOverChance * compute_expected_row_count(sketch, rows, rule.columns)))
        continue;
      for (const RowIndex row : rows) roots[row] = row;
    }
  });
  return roots;
}

}  // namespace gbdt
