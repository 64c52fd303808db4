// The subcubes that reach one tree node, and how a split divides them between its children.
#pragma once

#include <array>
#include <vector>

#include "explain/subcube.hpp"

namespace gbdt {

// The background rows whose hybrid takes a different branch from the explained row, by the source
// of the split's features: bit 0 of the index is set if the first is from the background, and bit 1
// if the second is.
using DivergenceMasks = std::array<ChunkMask, 4>;

class SubcubeList {
 public:
  SubcubeSpan get_span() const { return {words_.data(), count_, stride_}; }

  // Resets the list to the full hypercube, for `rows` and paths of up to `max_path_size` features.
  void reset(ChunkMask rows, size_t max_path_size);

  // Both write the subcubes that follow the explained row to `same_branch`, and the remainder to
  // `other_branch`. A feature, identified by its path index, is fixed only where the branch depends
  // on it.
  void split_on_feature(uint32_t path_index, ChunkMask diverging, SubcubeList& same_branch,
                        SubcubeList& other_branch) const;
  void split_on_pair(std::array<uint32_t, 2> path_indices, const DivergenceMasks& diverging,
                     SubcubeList& same_branch, SubcubeList& other_branch) const;

 private:
  class Writer;

  std::vector<uint64_t> words_;
  size_t count_ = 0;
  size_t stride_ = 0;
};

}  // namespace gbdt
