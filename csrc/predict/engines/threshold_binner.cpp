#include "predict/engines/threshold_binner.hpp"

#include <algorithm>
#include <cmath>

#include "binning/block_reader.hpp"

namespace gbdt {
namespace {

// Returns the bin of each category id. The last entry also applies to every greater id.
std::vector<BinIndex> make_membership_bins(std::span<const CategoryBitset* const> sets) {
  std::vector<BinIndex> bins(1);
  for (size_t bit = 0; bit < sets.size(); ++bit) {
    bins.resize(std::max(bins.size(), 8 * sets[bit]->size() + 1));
    for (size_t id = 0; id < 8 * sets[bit]->size(); ++id)
      bins[id] |= contains_category(*sets[bit], id) << bit;
  }
  return bins;
}

void lookup_membership_bins(std::span<const BinIndex> membership_bins, std::span<const double> ids,
                            BinIndex* out) {
  for (const double id : ids) {
    *out++ = std::isnan(id)
                 ? kMissingMembershipBin
                 : membership_bins[std::min(static_cast<size_t>(id), membership_bins.size() - 1)];
  }
}

}  // namespace

ThresholdBinner::ThresholdBinner(std::span<const BinnedFeatureSpec> specs) {
  for (const auto& [slot, thresholds, sets, is_categorical] : specs) {
    first_features_.resize(size_t{slot} + 1, features_.size());
    features_.push_back({slot, BinMapper(thresholds),
                         sets.empty() ? std::vector<BinIndex>() : make_membership_bins(sets)});
  }
  first_features_.push_back(features_.size());
}

BinnedBlock ThresholdBinner::bin_block(SlotBuffer& slots, Scratch& scratch) const {
  if (scratch.columns_.size() < features_.size()) {
    scratch.storage_ = AlignedBuffer<BinIndex>(features_.size() * kFeatureStride);
    scratch.columns_.resize(features_.size());
    for (size_t f = 0; f < features_.size(); ++f)
      scratch.columns_[f] = &scratch.storage_[f * kFeatureStride];
  }
  const TableView& table = slots.table();
  const size_t sparse_column_count = table.column_count() - table.columns.size();
  const double absent_value = table.sparse ? table.sparse->absent_value : 0;
  BlockReader reader(table.columns, slots.block());
  Block<double> id_buffer;
  for (size_t f = 0; f < features_.size(); ++f) {
    const auto& [slot, bin_mapper, membership_bins] = features_[f];
    BinIndex* bins = &scratch.storage_[f * kFeatureStride];
    if (!membership_bins.empty()) {
      lookup_membership_bins(membership_bins,
                             {slots.read_values(slot, id_buffer.data()), slots.row_count()}, bins);
    } else if (slot < sparse_column_count) {
      std::fill_n(bins, slots.row_count(), bin_mapper.map_to_bins(absent_value));
    } else if (slot < table.column_count()) {
      reader.map_to_bins(bin_mapper, slot - sparse_column_count, bins);
    } else {
      bin_mapper.map_to_bins(slots.get_values(slot), slots.row_count(), bins);
    }
  }
  if (table.sparse) bin_sparse_values(*table.sparse, slots.block(), scratch.storage_.data());
  return {.columns = std::span(scratch.columns_).first(features_.size())};
}

void ThresholdBinner::bin_sparse_values(const CsrMatrixView& sparse, IndexRange block,
                                        BinIndex* bins) const {
  sparse.for_each_entry(block, [&](size_t row, size_t column, double value) {
    if (column + 1 >= first_features_.size()) return;
    for (size_t f = first_features_[column]; f < first_features_[column + 1]; ++f) {
      bins[f * kFeatureStride + (row - block.begin)] = features_[f].bin_mapper.map_to_bins(value);
    }
  });
}

}  // namespace gbdt
