// Rejects the monotonic constraints and offsets that a link function would make ineffective.
#pragma once

#include "loss/loss.hpp"

namespace gbdt {

// Throws InputError if a prediction depends on several raw scores, so that monotonic raw scores do
// not imply monotonic predictions.
void check_monotone_support(const LossTraits& traits);

// Throws InputError if the offsets that `loss` is bound to would have no effect.
void check_offset_support(const Loss& loss);

}  // namespace gbdt
