// Each distribution computes the loss of a standardized interval, and its derivatives with respect
// to the score in units of the scale. The formulas avoid subtracting two cumulative probabilities,
// which would cancel in the tails.
#include "loss/aft.hpp"
#include "loss/gradient_pair.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Below this width, a series or the density at the midpoint is more accurate than a difference.
constexpr double kNarrowWidth = 1e-4;
constexpr double kMaxExponent = 300;  // a product of two exponentials stays a normal number
constexpr double kInverseSqrtTwoPi = 0.3989422804014327;
constexpr double kLogSqrtTwoPi = 0.9189385332046728;

// The bounds of (log(time) - score) / scale. `width` is their difference, and 0 for an exact time.
struct Interval {
  Doubles lower;
  Doubles upper;
  Doubles width;
};

Doubles bounded_exp(Doubles x) { return exp(clamp(x, -kMaxExponent, kMaxExponent)); }

Doubles softplus(Doubles x) { return max(x, Doubles{}) + log(1.0 + bounded_exp(-abs(x))); }

// Returns 0 for a `width` of 0, so that the loss of an exact time is that of the density.
Doubles compute_log_width(Doubles width) { return width > 0 ? log(width) : Doubles{}; }

// Returns log(1 - exp(-width)), with the convention of compute_log_width().
Doubles compute_log_complement(Doubles width) {
  return width < kNarrowWidth ? compute_log_width(width) - 0.5 * width
                              : log(1.0 - bounded_exp(-width));
}

class Normal {
 public:
  // By symmetry, reflects the interval so that its midpoint is not negative.
  explicit Normal(const Interval& interval)
      : sign_(interval.lower + interval.upper < 0 ? splat<Doubles>(-1) : splat<Doubles>(1)),
        lower_(max(interval.lower, -interval.upper)),
        upper_(max(interval.upper, -interval.lower)),
        width_(interval.width),
        midpoint_(0.5 * (lower_ + upper_)),
        density_ratio_(bounded_exp(-width_ * midpoint_)),
        lower_density_(kInverseSqrtTwoPi * bounded_exp(-0.5 * lower_ * lower_)) {
    const Doubles lower_tail = compute_mills_ratio(abs(lower_));
    const Doubles upper_tail = density_ratio_ * compute_mills_ratio(upper_);
    mass_ = lower_ < 0 ? 1.0 - lower_density_ * (lower_tail + upper_tail) : lower_tail - upper_tail;
  }

  GradientPair<Doubles> compute_derivatives() const {
    const Doubles lower_hazard = (lower_ < 0 ? lower_density_ : splat<Doubles>(1)) / mass_;
    const Doubles upper_hazard = density_ratio_ * lower_hazard;
    const Doubles mean = lower_hazard - upper_hazard;
    const Doubles hessian = mean * mean + upper_ * upper_hazard - lower_ * lower_hazard;
    return {-sign_ * (width_ < kNarrowWidth ? midpoint_ : mean),
            width_ < kNarrowWidth ? splat<Doubles>(1) : clamp(hessian, 0.0, 1.0)};
  }

  Doubles compute_loss() const {
    const Doubles unit_loss = lower_ < 0 ? Doubles{} : 0.5 * lower_ * lower_ + kLogSqrtTwoPi;
    return width_ < kNarrowWidth
               ? 0.5 * midpoint_ * midpoint_ + kLogSqrtTwoPi - compute_log_width(width_)
               : unit_loss - log(mass_);
  }

 private:
  // Returns the upper tail probability divided by the density, for x >= 0, to 3e-13. The polynomial
  // in (x - 4) / (x + 4) is the Chebyshev interpolant of that ratio times x + 4.
  static Doubles compute_mills_ratio(Doubles x) {
    static constexpr double kCoefficients[] = {
        -2.2379026631824672e-07, 1.5032916659644494e-07,  2.254851703279807e-06,
        -8.054196061695822e-07,  -1.4535180854282866e-05, 1.1123041632446177e-06,
        8.791751083157981e-05,   -4.410647892743529e-06,  -0.0005792083725102179,
        0.00033412185235448527,  0.00408784393518713,     -0.00872227214812968,
        -0.018900449724904102,   0.15139176010381333,     -0.4675409630407117,
        0.9704095549495393,      -1.5237709108197253,     1.893219063307981};
    const Doubles inverse = 1.0 / (x + 4.0);
    const Doubles argument = (x - 4.0) * inverse;
    const Doubles square = argument * argument;
    Doubles odd{};
    Doubles even{};
#pragma GCC unroll 9
    for (size_t i = 0; i < std::size(kCoefficients); i += 2) {
      odd = odd * square + kCoefficients[i];
      even = even * square + kCoefficients[i + 1];
    }
    return (even + odd * argument) * inverse;
  }

  Doubles sign_;
  Doubles lower_;
  Doubles upper_;
  Doubles width_;
  Doubles midpoint_;
  Doubles density_ratio_;  // of the upper bound to the lower bound
  Doubles lower_density_;
  Doubles mass_{};  // the interval's probability, divided by `lower_density_` unless `lower_` < 0
};

// The probability is sigmoid(upper) * sigmoid(-lower) * (1 - exp(-width)).
struct Logistic {
  Interval interval;

  GradientPair<Doubles> compute_derivatives() const {
    const Doubles upper_odds = bounded_exp(interval.upper);
    const Doubles lower_odds = bounded_exp(-interval.lower);
    const Doubles above = 1.0 / (1.0 + upper_odds);
    const Doubles below = 1.0 / (1.0 + lower_odds);
    return {above - below, above * (above * upper_odds) + below * (below * lower_odds)};
  }

  Doubles compute_loss() const {
    return softplus(-interval.upper) + softplus(interval.lower) -
           compute_log_complement(interval.width);
  }
};

// The cumulative hazard is exp(z). With `increment` its increase over the interval, the probability
// is exp(-exp(lower)) * (1 - exp(-increment)).
struct Extreme {
  Interval interval;

  GradientPair<Doubles> compute_derivatives() const {
    const Doubles hazard = bounded_exp(interval.lower);
    const Doubles increment =
        min(bounded_exp(interval.upper) - hazard, splat<Doubles>(kMaxExponent));
    const Doubles ratio = increment / (exp(increment) - 1.0);
    const Doubles quadratic_term = increment * increment * (1.0 / 12);
    const Doubles event_term =
        increment < kNarrowWidth ? 1.0 - 0.5 * increment + quadratic_term : ratio;
    const Doubles excess =
        increment < kNarrowWidth ? 0.5 * increment + quadratic_term : ratio + increment - 1.0;
    return {event_term - hazard, hazard + event_term * max(excess, Doubles{})};
  }

  Doubles compute_loss() const {
    const Doubles log_increment = interval.upper + compute_log_complement(interval.width);
    const Doubles increment = interval.width > 0 ? bounded_exp(log_increment) : Doubles{};
    return bounded_exp(interval.lower) - (increment < kNarrowWidth
                                              ? log_increment - 0.5 * increment
                                              : log(1.0 - bounded_exp(-increment)));
  }
};

Interval load_interval(const AftBlock& block, size_t row) {
  const Doubles scores = load(block.scores + row);
  const Doubles lower = load(block.log_lower_bounds + row);
  const Doubles upper = load(block.log_upper_bounds + row);
  const double inverse_scale = 1 / block.scale;
  return {(lower - scores) * inverse_scale, (upper - scores) * inverse_scale,
          (upper - lower) * inverse_scale};
}

template <class Distribution>
void compute_gradients(const AftBlock& block, double* gradients, double* hessians) {
  const double inverse_scale = 1 / block.scale;
  for (size_t row = 0; row < block.row_count; row += kLanes<double>) {
    const GradientPair<Doubles> derivatives =
        Distribution{load_interval(block, row)}.compute_derivatives();
    store(gradients + row, derivatives.gradient * inverse_scale);
    store(hessians + row, derivatives.hessian * (inverse_scale * inverse_scale));
  }
}

template <class Distribution>
void compute_losses(const AftBlock& block, double* out) {
  const Doubles log_scale = log(splat<Doubles>(block.scale));
  for (size_t row = 0; row < block.row_count; row += kLanes<double>) {
    const Interval interval = load_interval(block, row);
    // Converts the density of the standardized error to that of the time.
    const Doubles log_jacobian =
        interval.width > 0 ? Doubles{} : log_scale + load(block.log_lower_bounds + row);
    store(out + row, Distribution{interval}.compute_loss() + log_jacobian);
  }
}

template <class Distribution>
constexpr AftKernels::DistributionKernels kKernels{compute_gradients<Distribution>,
                                                   compute_losses<Distribution>};

// In the order of the AftDistribution enumerators.
constexpr AftKernels kTable{{kKernels<Normal>, kKernels<Logistic>, kKernels<Extreme>}};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(AftKernels)
