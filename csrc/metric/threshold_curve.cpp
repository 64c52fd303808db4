#include "metric/threshold_curve.hpp"

#include <bit>
#include <limits>
#include <utility>

namespace gbdt {
namespace {

using CurveRow = ThresholdCurve::Row;

constexpr size_t kMaxInsertionSortSize = 24;
constexpr size_t kMaxDigitBits = 12;
constexpr size_t kMeanBucketSize = 512;
constexpr size_t kMinRowsPerChunk = 4096;

uint64_t make_descending_key(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // never -0
  return bits >> 63 != 0 ? bits : bits ^ (~uint64_t{0} >> 1);
}

struct KeyRange {
  uint64_t min_key = std::numeric_limits<uint64_t>::max();
  uint64_t max_key = 0;

  KeyRange& operator+=(const KeyRange& other) {
    min_key = std::min(min_key, other.min_key);
    max_key = std::max(max_key, other.max_key);
    return *this;
  }
};

// Divides a range of keys into at most twice `target_count` equal buckets.
struct RadixDigit {
  RadixDigit(KeyRange range, size_t target_count) : min_key(range.min_key) {
    const size_t digit_bits = std::clamp<size_t>(std::bit_width(target_count), 1, kMaxDigitBits);
    shift =
        std::max<size_t>(std::bit_width(range.max_key - range.min_key), digit_bits) - digit_bits;
    bucket_count = get_bucket(range.max_key) + 1;
  }

  size_t get_bucket(uint64_t key) const { return (key - min_key) >> shift; }

  uint64_t min_key;
  size_t shift = 0;
  size_t bucket_count = 0;
};

// Stably reorders `rows` so that each is within kMaxInsertionSortSize of its sorted index.
// `scratch` has the same size.
void presort_rows(std::span<CurveRow> rows, CurveRow* scratch) {
  if (rows.size() <= kMaxInsertionSortSize) return;
  KeyRange range;
  for (const CurveRow& row : rows) range += {row.key, row.key};
  if (range.min_key == range.max_key) return;
  const RadixDigit digit(range, rows.size());
  std::vector<RowIndex> offsets(digit.bucket_count + 1);
  for (const CurveRow& row : rows) ++offsets[digit.get_bucket(row.key) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (const CurveRow& row : rows) scratch[offsets[digit.get_bucket(row.key)]++] = row;
  std::copy_n(scratch, rows.size(), rows.begin());
  for (size_t bucket = 0, begin = 0; bucket < digit.bucket_count; begin = offsets[bucket++]) {
    if (offsets[bucket] - begin > kMaxInsertionSortSize)
      presort_rows(rows.subspan(begin, offsets[bucket] - begin), scratch);
  }
}

void sort_by_insertion(std::span<CurveRow> rows) {
  for (size_t i = 1; i < rows.size(); ++i) {
    const CurveRow row = rows[i];
    size_t index = i;
    for (; index > 0 && rows[index - 1].key > row.key; --index) rows[index] = rows[index - 1];
    rows[index] = row;
  }
}

}  // namespace

void ThresholdCurve::partition_rows(const ScoreMatrix& predictions, size_t positive_class) {
  const size_t row_count = label_info_.row_count;
  const KeyRange range = pool_.parallel_sum_blocks(row_count, [&](IndexRange block) {
    Block<double> weights;
    label_info_.labels[0].read(block, weights.data());
    for (size_t i = 0; i < block.size(); ++i)
      weights[i] = weights[i] == static_cast<double>(positive_class) ? 1 : -1;
    label_info_.apply_weights(block, weights.data());
    const double* probabilities = predictions.data_at(positive_class, block.begin);
    KeyRange block_range;
    for (size_t i = 0; i < block.size(); ++i) {
      const uint64_t key = make_descending_key(probabilities[i]);
      unsorted_rows_[block.begin + i] = {key, weights[i]};
      block_range += {key, key};
    }
    return block_range;
  });
  const RadixDigit digit(range, row_count / kMeanBucketSize);
  const size_t chunk_size = std::max(ceil_div(row_count, pool_.size()), kMinRowsPerChunk);
  std::vector<std::vector<RowIndex>> cursors(
      ceil_div(row_count, chunk_size));  // by chunk, then bucket
  const auto get_chunk_rows = [&](size_t chunk) {
    const IndexRange chunk_range = IndexRange{0, row_count}.get_chunk(chunk, chunk_size);
    return unsorted_rows_.span().subspan(chunk_range.begin, chunk_range.size());
  };
  pool_.parallel_for(cursors.size(), [&](size_t chunk, size_t) {
    cursors[chunk].resize(digit.bucket_count);
    for (const Row& row : get_chunk_rows(chunk)) ++cursors[chunk][digit.get_bucket(row.key)];
  });
  bucket_offsets_.assign(1, 0);
  for (size_t bucket = 0, offset = 0; bucket < digit.bucket_count; ++bucket) {
    for (std::vector<RowIndex>& chunk_cursors : cursors)
      offset += std::exchange(chunk_cursors[bucket], static_cast<RowIndex>(offset));
    if (offset > bucket_offsets_.back()) bucket_offsets_.push_back(offset);
  }
  pool_.parallel_for(cursors.size(), [&](size_t chunk, size_t) {
    for (const Row& row : get_chunk_rows(chunk))
      rows_[cursors[chunk][digit.get_bucket(row.key)]++] = row;
  });
}

void ThresholdCurve::sort_rows(const ScoreMatrix& predictions, size_t positive_class) {
  partition_rows(predictions, positive_class);
  weights_above_.assign(bucket_offsets_.size(), {});
  pool_.parallel_for(bucket_offsets_.size() - 1, [&](size_t bucket, size_t) {
    const size_t begin = bucket_offsets_[bucket];
    const std::span<Row> rows = rows_.span().subspan(begin, bucket_offsets_[bucket + 1] - begin);
    presort_rows(rows, &unsorted_rows_[begin]);
    sort_by_insertion(rows);
    ClassWeights weights;
    for (const Row& row : rows) weights.add_row(row.signed_weight);
    weights_above_[bucket + 1] = weights;
  });
  for (size_t i = 1; i < weights_above_.size(); ++i) weights_above_[i] += weights_above_[i - 1];
}

}  // namespace gbdt
