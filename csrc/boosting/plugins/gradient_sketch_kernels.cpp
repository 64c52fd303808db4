#include "boosting/plugins/gradient_sketch_kernels.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// The exponentials of this many rows and several dozen classes fit in the L1 cache.
constexpr size_t kTileRows = 64;

// Writes e^(score - the row's maximum score) by class, then row, and each row's inverse sum.
void compute_exponentials(const ScoreMatrix& scores, IndexRange tile, double* exponentials,
                          double* inverse_sums) {
  const size_t class_count = scores.output_count();
  const size_t stride = scores.stride();
  for (size_t i = 0; i < tile.size(); i += kLanes<double>) {
    const double* row_scores = scores.data_at(0, tile.begin + i);
    Doubles max_score = load(row_scores);
    for (size_t k = 1; k < class_count; ++k) {
      max_score = max(max_score, load(row_scores + k * stride));
    }
    Doubles sum{};
    for (size_t k = 0; k < class_count; ++k) {
      const Doubles exponential = exp<7>(load(row_scores + k * stride) - max_score);
      store(exponentials + k * kTileRows + i, exponential);
      sum += exponential;
    }
    store(inverse_sums + i, 1.0 / sum);
  }
}

// Evaluates one exponential for each row and class, where the kernels of SoftmaxLoss evaluate two.
void sketch_block(const SketchRows& rows, IndexRange block) {
  const size_t class_count = rows.entries.size();
  const double hessian_factor = rows.hessian_factor;
  AlignedBuffer<double> exponentials(class_count * kTileRows);
  for (size_t output = 0; output < rows.gradients.output_count(); ++output) {
    const size_t padded_count = round_up(block.size(), kLanes<double>);
    std::fill_n(rows.gradients.data_at(output, block.begin), padded_count, 0);
    std::fill_n(rows.hessians.data_at(output, block.begin), padded_count, 0);
  }
  for (size_t tile_index = 0; tile_index * kTileRows < block.size(); ++tile_index) {
    const IndexRange tile = block.get_chunk(tile_index, kTileRows);
    const size_t row_count = tile.size();
    alignas(64) double inverse_sums[kTileRows];
    compute_exponentials(rows.scores, tile, exponentials.data(), inverse_sums);
    for (size_t k = 0; k < class_count; ++k) {
      const auto [output, sign] = rows.entries[k];
      const double* class_exponentials = &exponentials[k * kTileRows];
      double* gradients = rows.gradients.data_at(output, tile.begin);
      double* hessians = rows.hessians.data_at(output, tile.begin);
      alignas(64) float probabilities[kTileRows];
      for (size_t i = 0; i < row_count; i += kLanes<double>) {
        const Doubles probability = load(class_exponentials + i) * load(inverse_sums + i);
        store(gradients + i, load(gradients + i) + sign * probability);
        store(hessians + i,
              load(hessians + i) + hessian_factor * probability * (1.0 - probability));
        store(probabilities + i, convert<float>(probability));
      }
      float* destination = rows.probabilities + tile.begin * class_count + k;
#pragma GCC unroll 8
      for (size_t i = 0; i < row_count; ++i) destination[i * class_count] = probabilities[i];
    }
  }
  for (size_t row = block.begin; row < block.end; ++row) {
    const auto [output, sign] = rows.entries[rows.row_classes[row]];
    *rows.gradients.data_at(output, row) -= sign;
  }
}

// Returns each lane rounded to the nearest integer.
Longs round_lanes(Doubles values) {
  return reinterpret<Longs>(values + kRoundingBias) -
         reinterpret<Longs>(splat<Doubles>(kRoundingBias));
}

void sum_probabilities(const LeafRows& rows, size_t leaf, size_t shard, const float* probabilities,
                       size_t class_count, double factor, int64_t* probability_sums,
                       int64_t* variance_sums) {
  const LeafRows::Segment segment = rows.segments[leaf * rows.shard_count + shard];
  for (const uint16_t offset : segment.offsets) {
    const size_t row = segment.first_row + offset;
    const double weight = factor * rows.get_weight(row);
    for (size_t k = 0; k < class_count; k += kLanes<double>) {
      const Doubles probability = load_widened(probabilities + row * class_count + k);
      const Doubles weighted_probability = weight * probability;
      store(probability_sums + k, load(probability_sums + k) + round_lanes(weighted_probability));
      store(variance_sums + k,
            load(variance_sums + k) + round_lanes(weighted_probability * (1.0 - probability)));
    }
  }
}

constexpr GradientSketchKernels kTable{sketch_block, sum_probabilities};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(GradientSketchKernels)
