// EarlyStopping and TreeCheckpoint.
#include <doctest/doctest.h>

#include <cmath>
#include <deque>

#include "boosting/checkpoint.hpp"
#include "boosting/early_stopping.hpp"
#include "runtime/error.hpp"

namespace gbdt::testing {
namespace {

Metric make_metric(bool higher_is_better) {
  return {.name = "auc", .higher_is_better = higher_is_better, .function = {}};
}

TEST_CASE("EarlyStopping: stops after early_stopping_rounds without improvement") {
  for (const bool higher_is_better : {false, true}) {
    CAPTURE(higher_is_better);
    const double sign = higher_is_better ? -1 : 1;
    EarlyStopping early_stopping(2, make_metric(higher_is_better), 0, sign * 10);
    CHECK_FALSE(early_stopping.should_stop(1, sign * 11, true));
    CHECK_FALSE(early_stopping.should_stop(2, sign * 8, true));
    CHECK_FALSE(early_stopping.should_stop(3, sign * 9, true));
    CHECK(early_stopping.should_stop(4, sign * 8, true));
    CHECK(early_stopping.best_round() == 2);
  }
}

TEST_CASE("EarlyStopping: the best round may be one that does not count as an improvement") {
  EarlyStopping early_stopping(1, make_metric(false), 0, 10);
  CHECK_FALSE(early_stopping.should_stop(1, 5, true));
  SUBCASE("the decrease is below the tolerance") {
    CHECK(early_stopping.should_stop(2, 5 - 1e-7, true));
  }
  SUBCASE("the round has no split") { CHECK(early_stopping.should_stop(2, 4, false)); }
  CHECK(early_stopping.best_round() == 2);
}

TEST_CASE("EarlyStopping: a large constant in the loss does not hide improvements") {
  EarlyStopping early_stopping(1, make_metric(false), 0, 1e9);
  for (int round = 1; round < 4; ++round) {
    CHECK_FALSE(early_stopping.should_stop(round, 1e9 - round, true));
  }
}

TEST_CASE("EarlyStopping: a warm start keeps its initial round if none is better") {
  EarlyStopping early_stopping(2, make_metric(false), 50, 1);
  CHECK_FALSE(early_stopping.should_stop(51, 2, true));
  CHECK(early_stopping.should_stop(52, NAN, true));
  CHECK(early_stopping.best_round() == 50);
}

TEST_CASE("EarlyStopping: rejects an initial metric value of NaN") {
  CHECK_THROWS_WITH_AS(EarlyStopping(2, make_metric(true), 0, NAN),
                       doctest::Contains("metric 'auc' is NaN"), InputError);
}

// A cluster of one worker, which stores its checkpoints in memory.
class FakeCommunicator final : public Communicator {
 public:
  FakeCommunicator() : Communicator(0, 1) {}

  void all_to_all(std::span<const std::string_view> /*messages*/,
                  const MessageHandler& /*on_message*/) override {}
  void save_checkpoint(std::string_view tree) override { checkpoints_.emplace_back(tree); }

  std::optional<std::string> load_checkpoint() override {
    if (checkpoints_.empty()) return std::nullopt;
    std::string checkpoint = std::move(checkpoints_.front());
    checkpoints_.pop_front();
    return checkpoint;
  }

 private:
  std::deque<std::string> checkpoints_;
};

struct CheckpointFixture {
  // Represents a new fit on the current `labels` and `features`.
  TreeCheckpoint make_checkpoint() const {
    LabelInfo label_info;
    label_info.row_count = labels.size();
    label_info.row_distribution = row_distribution;
    label_info.labels = {Column::from_values(labels.data())};
    return {features, label_info};
  }

  std::vector<double> labels{1, 2, 3, 4};
  std::vector<Feature> features{{.thresholds = {0.5, 1.5}}};
  std::shared_ptr<Communicator> communicator = std::make_shared<FakeCommunicator>();
  RowDistribution row_distribution{communicator, {4}};
};

FittedTree make_stump(double left_value) {
  FittedTree stump{.tree = {}, .splits = {{3, BinCondition::from_threshold(1, 3, true)}}};
  stump.tree.splits = {{.left = encode_leaf(0), .right = encode_leaf(1), .threshold = 1.5}};
  stump.tree.covers = {3, 1};
  stump.tree.values = {left_value, -1};
  stump.tree.first_output = 2;
  return stump;
}

TEST_CASE_FIXTURE(CheckpointFixture, "TreeCheckpoint: loads the saved trees in order") {
  for (const double left_value : {0.25, 0.5})
    make_checkpoint().save_tree(0, make_stump(left_value));
  SUBCASE("with the same partitions") {}
  SUBCASE("with other partitions of the same rows") { row_distribution = {communicator, {1, 3}}; }
  TreeCheckpoint checkpoint = make_checkpoint();
  for (const double left_value : {0.25, 0.5}) {
    const FittedTree expected = make_stump(left_value);
    const FittedTree actual = checkpoint.load_tree(0).value();
    CHECK(actual.tree.values == expected.tree.values);
    CHECK(actual.tree.covers == expected.tree.covers);
    CHECK(actual.tree.first_output == expected.tree.first_output);
    CHECK(actual.tree.splits.at(0).threshold == expected.tree.splits[0].threshold);
    CHECK(actual.splits.at(0).feature == expected.splits[0].feature);
    CHECK(actual.splits.at(0).condition.shift == expected.splits[0].condition.shift);
    CHECK(actual.splits.at(0).condition.max_left_bin == expected.splits[0].condition.max_left_bin);
  }
  CHECK_FALSE(checkpoint.load_tree(0).has_value());
}

TEST_CASE_FIXTURE(CheckpointFixture,
                  "TreeCheckpoint: rejects a tree that was grown on other data") {
  make_checkpoint().save_tree(0, make_stump(1));
  SUBCASE("a different label") { labels[3] = 5; }
  SUBCASE("a different row order") { std::swap(labels[0], labels[1]); }
  SUBCASE("a different bin threshold") { features[0].thresholds[1] = 2.5; }
  CHECK_THROWS_WITH_AS(make_checkpoint().load_tree(0), doctest::Contains("cannot resume"),
                       InputError);
}

TEST_CASE_FIXTURE(CheckpointFixture, "TreeCheckpoint: a single process saves nothing") {
  row_distribution = RowDistribution(labels.size());
  TreeCheckpoint checkpoint = make_checkpoint();
  checkpoint.save_tree(0, make_stump(1));
  CHECK_FALSE(checkpoint.load_tree(0).has_value());
}

}  // namespace
}  // namespace gbdt::testing
