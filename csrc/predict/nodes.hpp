// Evaluates the model's nodes other than ensembles. Blocks and single rows use the same code.
#pragma once

#include <span>

#include "model/model.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {

enum class OutputKind : uint8_t {
  tree_sums,    // of the last ensemble, before its divisor, any linear term and any offset
  raw_scores,   // before the link
  predictions,  // after the link
};

// Writes output k for row i to out[k * slots.stride() + i]. `node` must not be an EnsembleNode.
void evaluate_node(const Node& node, SlotBuffer& slots, double* out);
void evaluate_node(const LinkNode& link, SlotBuffer& slots, double* out, OutputKind output_kind,
                   std::span<const Column> offsets);

// Writes each row's mixed-radix key, as CategoryCombinationNode defines it.
void compute_combination_keys(const CategoryCombinationNode& combination, SlotBuffer& slots,
                              double* keys);

// Throws InputError unless `link` accepts `offset_count` offset columns.
void check_link_offsets(const LinkNode& link, size_t offset_count);
// Throws InputError, naming the first invalid row, unless every offset is finite.
void check_offset_values(std::span<const Column> offsets, size_t row_count);

}  // namespace gbdt
