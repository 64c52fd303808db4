// The interface of an engine that evaluates all the trees of an ensemble on a single row.
//
// An engine is immutable, so threads can share it. Each implementation has a static
// is_compatible(analysis), which must be true before it is constructed.
#pragma once

#include <memory>

namespace gbdt {

class RowEngine {
 public:
  // One thread's scratch memory for one engine.
  struct Scratch {
    virtual ~Scratch() = default;
  };

  virtual ~RowEngine() = default;

  virtual std::unique_ptr<Scratch> make_scratch() const { return std::make_unique<Scratch>(); }
  // Writes the ensemble's outputs, without locking or allocating.
  virtual void predict_row(const double* slots, Scratch& scratch, double* out) const = 0;
};

}  // namespace gbdt
