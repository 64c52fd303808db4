// The formulas of the pointwise losses. In each, compute_derivatives() differentiates the loss with
// respect to the raw score, and compute_loss() returns the reported value, which may be a multiple
// of that loss plus a constant.
//
// Include it after loss/gradient_pair.hpp, and after simd/begin.hpp or simd/one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

using Derivatives = GradientPair<Doubles>;

// A low-degree polynomial suffices: its error is below the resolution of a quantized gradient.
GBDT_HOST_DEVICE inline Doubles approximate_exp(Doubles x) { return exp<7>(x); }

struct SquaredError {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double /*parameter*/) {
    return {score - label, splat<Doubles>(1)};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double /*parameter*/) {
    return (score - label) * (score - label);
  }
};

struct Logistic {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double /*parameter*/) {
    const Doubles odds = approximate_exp(score);
    const Doubles complement = 1.0 / (1.0 + odds);
    const Doubles probability = odds * complement;
    return {probability - label, probability * complement};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double /*parameter*/) {
    return max(score, Doubles{}) - score * label + log(1.0 + exp(-abs(score)));
  }
};

struct Poisson {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double /*parameter*/) {
    const Doubles mean = approximate_exp(score);
    return {mean - label, mean};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double /*parameter*/) {
    return 2.0 * (label * (log(label) - score - 1.0) + exp(score));  // this log() is finite at 0
  }
};

struct Gamma {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double /*parameter*/) {
    const Doubles ratio = label * approximate_exp(-score);
    return {1.0 - ratio, ratio};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double /*parameter*/) {
    return 2.0 * (score - log(label) + label * exp(-score) - 1.0);
  }
};

struct Tweedie {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double power) {
    const Doubles observed = label * approximate_exp((1 - power) * score);
    const Doubles expected = approximate_exp((2 - power) * score);
    return {expected - observed, (2 - power) * expected + (power - 1) * observed};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double power) {
    const Doubles saturated_term = label > 0 ? exp((2 - power) * log(label)) : Doubles{};
    return 2.0 * (saturated_term / ((1 - power) * (2 - power)) -
                  label * exp((1 - power) * score) / (1 - power) +
                  exp((2 - power) * score) / (2 - power));
  }
};

struct Huber {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double delta) {
    return {clamp(score - label, -delta, delta), splat<Doubles>(1)};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double delta) {
    const Doubles clipped_residual = min(abs(score - label), splat<Doubles>(delta));
    return clipped_residual * (abs(score - label) - 0.5 * clipped_residual);
  }
};

struct Quantile {
  GBDT_HOST_DEVICE static Derivatives compute_derivatives(Doubles score, Doubles label,
                                                          double quantile) {
    const Doubles nonpositive_gradient = score < label ? splat<Doubles>(-quantile) : Doubles{};
    return {score > label ? splat<Doubles>(1 - quantile) : nonpositive_gradient, splat<Doubles>(1)};
  }
  GBDT_HOST_DEVICE static Doubles compute_loss(Doubles score, Doubles label, double quantile) {
    return max(quantile * (label - score), (1 - quantile) * (score - label));
  }
};

}  // namespace gbdt::GBDT_TARGET
