// Calendar fields of a timestamp.
#pragma once

#include "model/model.hpp"

namespace gbdt {

// `utc_seconds` counts from 1970. Returns NaN if it is NaN or outside the years -32,000 to 32,000.
double compute_date_part(const DatePartNode& node, double utc_seconds);

}  // namespace gbdt
