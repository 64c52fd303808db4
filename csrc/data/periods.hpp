// pandas periods, which Arrow stores as ordinals with a frequency such as "M" or "Q-NOV".
#pragma once

#include "data/input_table.hpp"

namespace gbdt {

// Replaces each ordinal with the start of its period. Throws InputError for an unknown frequency.
void convert_periods(InputColumn& column, size_t row_count, SharedOwners& owners);

}  // namespace gbdt
