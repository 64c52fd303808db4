// The interface of an engine that evaluates an ensemble on blocks of rows, one tree at a time.
//
// An engine is immutable, so threads can share it. Each implementation has a static
// is_compatible(analysis), which must be true before it is constructed.
#pragma once

#include <memory>

#include "model/model.hpp"
#include "predict/engines/engine_kind.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {

class BatchEngine {
 public:
  // One block's inputs, in the representation that the engine reads. The storage can be reused for
  // any block, and by any engine of the same kind().
  struct BlockInputs {
    virtual ~BlockInputs() = default;
    size_t row_count = 0;
  };

  virtual ~BatchEngine() = default;

  EngineKind kind() const { return kind_; }
  // The number of blocks to evaluate per tree, so that a large tree is reused while it is in cache.
  size_t choose_block_count() const;

  virtual std::unique_ptr<BlockInputs> make_inputs() const = 0;
  // Loads the selected block of `slots`. The slots that the trees read must not change while
  // `inputs` is in use.
  virtual void prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const = 0;
  // Writes the encoded leaf of each row.
  virtual void find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const = 0;
  // Adds the leaf values of row i to scores[output * stride + i]. Writes may extend to the end of a
  // SIMD vector.
  virtual void add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                               size_t stride) const;

 protected:
  // `ensemble` must outlive the engine.
  BatchEngine(EngineKind engine_kind, const EnsembleNode& ensemble)
      : kind_(engine_kind), ensemble_(&ensemble) {}

  const EnsembleNode& ensemble() const { return *ensemble_; }

 private:
  virtual size_t get_input_bytes_per_row() const = 0;

  EngineKind kind_;
  const EnsembleNode* ensemble_;
};

}  // namespace gbdt
