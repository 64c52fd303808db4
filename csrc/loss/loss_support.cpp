#include "loss/loss_support.hpp"

#include "runtime/error.hpp"

namespace gbdt {

void check_monotone_support(const LossTraits& traits) {
  if (traits.output_count > 1 &&
      (traits.link == LinkKind::softmax || traits.link == LinkKind::mean_and_std))
    throw_input_error(ErrorArgument{"monotonic_cst"},
                      " cannot hold with more than two classes or loss='gaussian'");
}

void check_offset_support(const Loss& loss) {
  const LossTraits& traits = loss.traits();
  if (traits.output_count > 1 && traits.link == LinkKind::softmax &&
      loss.label_info().offsets.size() == 1) {
    throw_input_error(
        ErrorArgument{"offset"}, " needs a column for each of the ", traits.output_count,
        " classes, but has 1: an offset shared by all classes cancels in the softmax");
  }
}

}  // namespace gbdt
