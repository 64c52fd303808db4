// A gradient and a hessian, or a quantity that exists for each of them.
#pragma once

namespace gbdt {

template <class T>
struct GradientPair {
  T gradient{};
  T hessian{};

  constexpr GradientPair& operator+=(const GradientPair& other) {
    gradient += other.gradient;
    hessian += other.hessian;
    return *this;
  }
};

}  // namespace gbdt
