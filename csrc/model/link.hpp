// The link functions, which convert raw scores to predictions.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gbdt {

enum class LinkKind : uint8_t {
  identity,
  exp,
  two_classes,  // converts one log-odds to the probabilities of both classes
  softmax,
  sigmoid,
  sorted,        // sorts quantile predictions, so that they do not cross
  mean_and_std,  // the inputs are the mean and the logarithm of the standard deviation
  log,           // the inputs are probabilities, clipped below at kMinProbability
};

inline constexpr double kMinProbability = 1e-15;

constexpr size_t get_link_output_count(LinkKind kind, size_t input_count) {
  return kind == LinkKind::two_classes ? 2 : input_count;
}

}  // namespace gbdt
