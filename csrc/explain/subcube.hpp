// Subcubes of the hypercube of coalitions, for one explained row and a chunk of background rows.
//
// A hybrid row takes each feature from the explained row if the coalition has it, and otherwise
// from a background row. A subcube fixes the source of some features and leaves the others free. If
// it fixes a features to the explained row and b to the background, then in the game that is 1 on
// the subcube each of the former gets B(a - 1, b) and each of the latter -B(a, b - 1), where
// B(p, q) = p! q! / (p + q + 1)!.
#pragma once

#include <cstdint>
#include <span>

#include "model/tree.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// A bit for each background row of a chunk.
using ChunkMask = __uint128_t;
inline constexpr size_t kChunkRowCount = 128;

// A subcube is stored as 64-bit words: the ChunkMask of the background rows that it applies to,
// then for each 64 features of the tree path, those fixed to the explained row and those fixed to
// the background.
inline constexpr size_t kChunkMaskWordCount = 2;

struct SubcubeSpan {
  const uint64_t* words;
  size_t count;
  size_t stride;  // words per subcube
};

// B(p, q) divided by the background's row count, at values[p * stride + q]; 0 if p or q is -1.
struct BetaTable {
  const double* values;
  ptrdiff_t stride;

  double get(ptrdiff_t p, ptrdiff_t q) const { return values[p * stride + q]; }
};

struct SubcubeKernels {
  // Returns a bit for each value that a threshold split sends left. `count` is a multiple of 8.
  ChunkMask (*compute_left_mask)(const Tree::Split& split, const double* values, size_t count);
  // Writes the Shapley value of each path feature in a leaf of value 1 that `subcubes` reach. The
  // size of `shap_values` is a multiple of 8.
  void (*compute_leaf_values)(const SubcubeSpan& subcubes, const BetaTable& beta,
                              std::span<double> shap_values);
};
GBDT_DECLARE_KERNELS(SubcubeKernels);

}  // namespace gbdt
