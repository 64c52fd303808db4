// A user-defined loss supplied as a C function, which may be called from any thread with one block
// of rows.
#pragma once

#include <memory>

#include "loss/custom.hpp"

namespace gbdt {

struct CompiledLossCallback {
  // Has the signature and array layout of gbdt_loss in gbdt.h.
  void (*function)(size_t row_count, size_t output_count, const double* labels,
                   const double* raw_scores, double* gradients, double* hessians,
                   void* context) = nullptr;
  void* context = nullptr;
};

// The returned loss supports compute_losses() only if `is_evaluated` is true.
std::unique_ptr<Loss> make_compiled_loss(const LabelInfo& label_info, LossTraits traits,
                                         CompiledLossCallback callback, bool is_evaluated);

}  // namespace gbdt
