#include "predict/nodes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "predict/date_part.hpp"
#include "predict/linear.hpp"
#include "predict/link_function.hpp"
#include "predict/text_score.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

constexpr size_t kLinearInputsPerChunk = 28;

void add_offsets(const Column& offsets, IndexRange block, double* scores) {
  Block<double> values;
  offsets.read(block, values.data());
  for (size_t i = 0; i < block.size(); ++i) scores[i] += values[i];
}

void compute_outputs(const CategoryLookupNode& lookup, SlotBuffer& slots, double* out) {
  Block<double> scratch;
  const double* ids = slots.read_values(lookup.column, scratch.data());
  for (size_t i = 0; i < slots.row_count(); ++i) {
    const float* values = lookup.get_values(std::isnan(ids[i]) ? -1 : static_cast<int64_t>(ids[i]));
    for (size_t k = 0; k < lookup.value_count; ++k) out[k * slots.stride() + i] = values[k];
  }
}

// Narrows the interval (lower_bound, upper_bound] that contains the median, with the inputs as
// pivots. Unlike sorting, this needs no scratch memory.
void compute_outputs(const WeightedMedianNode& median, SlotBuffer& slots, double* out) {
  const double half_weight = std::accumulate(median.weights.begin(), median.weights.end(), 0.0) / 2;
  const size_t input_count = median.inputs.size();
  for (size_t i = 0; i < slots.row_count(); ++i) {
    const auto get_input = [&](size_t k) { return slots.get_values(median.inputs[k])[i]; };
    double lower_bound = -std::numeric_limits<double>::infinity();
    double upper_bound = std::numeric_limits<double>::infinity();
    for (size_t iteration = 0; iteration < input_count; ++iteration) {
      // A prime stride avoids the quadratic case of sorted inputs.
      const double pivot = get_input(iteration * 1'000'003 % input_count);
      if (!(pivot > lower_bound && pivot < upper_bound)) continue;
      double cumulative_weight = 0;
      for (size_t k = 0; k < input_count; ++k)
        cumulative_weight += median.weights[k] * static_cast<double>(get_input(k) <= pivot);
      if (cumulative_weight >= half_weight) {
        upper_bound = pivot;
      } else {
        lower_bound = pivot;
      }
    }
    out[i] = upper_bound;
  }
}

// The rows' binary searches advance in lockstep, so that their cache misses overlap.
void compute_outputs(const CategoryCombinationNode& combination, SlotBuffer& slots, double* out) {
  Block<uint32_t> indices;
  compute_combination_keys(combination, slots, out);
  std::fill_n(indices.data(), slots.row_count(), 0);
  const double* keys = combination.keys.data();
  for (size_t length = combination.keys.size(); length > 1; length -= length / 2) {
    const uint32_t half = length / 2;
    for (size_t i = 0; i < slots.row_count(); ++i)
      indices[i] += half & -uint32_t{keys[indices[i] + half] <= out[i]};
  }
  for (size_t i = 0; i < slots.row_count(); ++i) {
    const bool is_known = !combination.keys.empty() && keys[indices[i]] == out[i];
    out[i] = static_cast<double>(is_known ? indices[i] : combination.keys.size());
  }
}

void compute_outputs(const ArithmeticNode& node, SlotBuffer& slots, double* out) {
  std::array<Block<double>, 2> scratch;
  const double* left = slots.read_values(node.left, scratch[0].data());
  const double* right = slots.read_values(node.right, scratch[1].data());
  // `out` cannot alias a local copy, so the compiler unswitches and vectorizes the loop.
  const ArithmeticNode node_copy = node;
  for (size_t i = 0; i < slots.row_count(); ++i) out[i] = node_copy.apply(left[i], right[i]);
}

void compute_outputs(const DatePartNode& node, SlotBuffer& slots, double* out) {
  Block<double> scratch;
  const double* seconds = slots.read_values(node.column, scratch.data());
  for (size_t i = 0; i < slots.row_count(); ++i) out[i] = compute_date_part(node, seconds[i]);
}

void compute_outputs(const TextScoreNode& node, SlotBuffer& slots, double* out) {
  Block<double> scratch;
  const double* indices = slots.read_values(node.column, scratch.data());
  const NgramLists& lists = slots.get_ngram_lists(node.column);
  for (size_t i = 0; i < slots.row_count(); ++i) {
    std::span<const uint32_t> ngrams;  // a missing value is the empty string
    if (!std::isnan(indices[i])) ngrams = lists[static_cast<size_t>(indices[i])];
    compute_text_scores(node, ngrams, out + i, slots.stride());
  }
}

void compute_outputs(const LinearNode& linear, SlotBuffer& slots, double* out) {
  const LinearKernels& kernels = get_kernels<LinearKernels>();
  const size_t row_count = slots.stride();  // with padding
  const bool is_single_row = row_count == 1;
  for (size_t k = 0; k < linear.output_count(); ++k)
    std::fill_n(out + k * row_count, row_count, linear.biases.empty() ? 0 : linear.biases[k]);
  // The extra cache line maps consecutive inputs to different cache sets.
  const size_t stride = is_single_row ? 1 : row_count + 8;
  const size_t chunk_size =
      std::min(is_single_row ? kBlockRows : kLinearInputsPerChunk, linear.inputs.size());
  // A single row must not allocate, so its terms are stored in `scratch`.
  AlignedBuffer<double> block_terms =
      is_single_row ? AlignedBuffer<double>() : AlignedBuffer<double>(chunk_size * stride);
  Block<double> scratch;
  std::fill(scratch.data() + slots.row_count(), scratch.data() + row_count, 0.0);
  for (size_t chunk = 0; chunk * chunk_size < linear.inputs.size(); ++chunk) {
    const LinearTermBlock terms{
        .input_range = IndexRange{0, linear.inputs.size()}.get_chunk(chunk, chunk_size),
        .row_count = row_count,
        .stride = stride,
        .values = is_single_row ? scratch.data() : block_terms.data()};
    double* input_terms = terms.values;
    for (size_t j = terms.input_range.begin; j < terms.input_range.end;
         ++j, input_terms += stride) {
      if (is_single_row) {
        *input_terms = linear.compute_term(j, *slots.get_values(linear.inputs[j]));
      } else {
        kernels.compute_terms(linear, j, slots.read_values(linear.inputs[j], scratch.data()),
                              row_count, input_terms);
      }
    }
    kernels.add_terms(linear, terms, out);
  }
}

void compute_outputs(const LinkNode& link, SlotBuffer& slots, double* out) {
  evaluate_node(link, slots, out, OutputKind::predictions, {});
}

void compute_outputs(const EnsembleNode& /*ensemble*/, SlotBuffer& /*slots*/, double* /*out*/) {
  throw std::logic_error("evaluate_node does not accept an EnsembleNode, which requires an engine");
}

}  // namespace

void evaluate_node(const Node& node, SlotBuffer& slots, double* out) {
  std::visit([&](const auto& typed_node) { compute_outputs(typed_node, slots, out); }, node);
}

void compute_combination_keys(const CategoryCombinationNode& combination, SlotBuffer& slots,
                              double* keys) {
  std::fill_n(keys, slots.row_count(), 0.0);
  Block<double> scratch;
  for (size_t c = 0; c < combination.columns.size(); ++c) {
    const double* ids = slots.read_values(combination.columns[c], scratch.data());
    const double radix = combination.radices[c];
    for (size_t i = 0; i < slots.row_count(); ++i)
      keys[i] = keys[i] * radix + (std::isnan(ids[i]) ? 0 : ids[i] + 1);
  }
}

void evaluate_node(const LinkNode& link, SlotBuffer& slots, double* out, OutputKind output_kind,
                   std::span<const Column> offsets) {
  for (size_t k = 0; k < link.inputs.size(); ++k) {
    double* scores = out + k * slots.stride();
    std::copy_n(slots.get_values(link.inputs[k]), slots.stride(), scores);
    if (output_kind != OutputKind::tree_sums && !offsets.empty())
      add_offsets(select_offset_column(offsets, link.kind, k), slots.block(), scores);
  }
  if (output_kind == OutputKind::predictions)
    apply_link(link.kind, link.inputs.size(), slots.stride(), out);
}

void check_link_offsets(const LinkNode& link, size_t offset_count) {
  if (link.takes_offset && offset_count == 0) {
    throw_input_error(
        "the model was fitted with an offset, so it needs one to predict: "
        "pass offset=0 for the rate");
  }
  if (!link.takes_offset && offset_count > 0)
    throw_input_error(ErrorArgument{"offset"},
                      " was passed, but the model was fitted without an offset");
  check_offset_count(offset_count, link.inputs.size());
}

void check_offset_values(std::span<const Column> offsets, size_t row_count) {
  for (const Column& column : offsets) {
    for_each_value<double>(column, row_count, [](size_t row, double value) {
      if (!std::isfinite(value))
        throw_input_error(ErrorArgument{"offset"}, " is ", value, " in row ", ErrorRow{row},
                          ", but must be finite");
    });
  }
}

}  // namespace gbdt
