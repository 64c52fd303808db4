#include <doctest/doctest.h>

#include <cmath>

#include "predict/link_function.hpp"

namespace gbdt::testing {
namespace {

// Applies the link to a row that is replicated to an odd row count, and checks every replica.
void check_link(LinkKind kind, const std::vector<double>& scores,
                const std::vector<double>& expected) {
  constexpr size_t kRowCount = 11;
  AlignedBuffer<double> values(expected.size() * kRowCount, 0.0);
  for (size_t i = 0; i < scores.size() * kRowCount; ++i) values[i] = scores[i / kRowCount];
  apply_link(kind, scores.size(), kRowCount, values.data());
  for (size_t i = 0; i < values.size(); ++i)
    CHECK(values[i] == doctest::Approx(expected[i / kRowCount]).epsilon(1e-12).scale(0));
}

TEST_CASE("apply_link matches the formula of each link") {
  const double log3 = std::log(3);
  check_link(LinkKind::identity, {-2, 5}, {-2, 5});
  check_link(LinkKind::exp, {0, log3}, {1, 3});
  check_link(LinkKind::two_classes, {log3}, {0.25, 0.75});
  check_link(LinkKind::sigmoid, {0, -log3}, {0.5, 0.25});
  check_link(LinkKind::softmax, {0, log3, 0}, {0.2, 0.6, 0.2});
  check_link(LinkKind::sorted, {3, 2, 1}, {1, 2, 3});
  check_link(LinkKind::mean_and_std, {-2, log3}, {-2, 3});
  check_link(LinkKind::log, {0, 1.0 / 3}, {std::log(kMinProbability), -log3});
}

TEST_CASE("apply_link neither overflows nor rounds a small probability to 0") {
  check_link(LinkKind::softmax, {5000, 5000}, {0.5, 0.5});
  check_link(LinkKind::two_classes, {60}, {std::exp(-60), 1});
}

}  // namespace
}  // namespace gbdt::testing
