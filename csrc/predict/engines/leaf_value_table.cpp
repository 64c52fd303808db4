#include "predict/engines/leaf_value_table.hpp"

#include <algorithm>
#include <bit>

#include "predict/engines/split_sequence.hpp"

namespace gbdt {

LeafValueTable::LeafValueTable(const Tree& tree, std::span<const ChildIndex> leaves)
    : values_per_output_(std::bit_ceil(std::max<size_t>(leaves.size(), 16))),
      first_output_(tree.first_output) {
  if (tree.leaf_count() > SplitSequence::kMaxLeafCount || tree.has_sparse_leaves()) return;
  values_.resize(values_per_output_ * tree.output_count);
  for (size_t number = 0; number < leaves.size(); ++number) {
    tree.for_each_leaf_value(decode_leaf(leaves[number]), [&](size_t output, double value) {
      values_[output * values_per_output_ + number] = value;
    });
  }
}

void LeafValueTable::add_to_scores(const uint8_t* leaf_numbers, size_t row_count, double* scores,
                                   size_t stride) const {
  scores += first_output_ * stride;
  for (size_t offset = 0; offset < values_.size(); offset += values_per_output_, scores += stride) {
    get_kernels<SplitSequenceKernels>().add_leaf_values(&values_[offset], values_per_output_,
                                                        leaf_numbers, row_count, scores);
  }
}

}  // namespace gbdt
