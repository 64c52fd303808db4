// A trained model: a small, immutable computation graph.
//
// A slot is one numbered value of a row. The schema's columns occupy the first slots. Each node in
// order reads earlier slots and writes its outputs to the next ones. The last node is a LinkNode:
// its inputs are the model's raw scores, and its outputs are the prediction.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "data/schema.hpp"
#include "data/time_zone.hpp"
#include "model/link.hpp"
#include "model/tree.hpp"
#include "runtime/assert.hpp"
#include "runtime/error.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Maps a category id to `value_count` values, such as its target encoding.
struct CategoryLookupNode {
  SlotIndex column = 0;  // a categorical column, or the output of a CategoryCombinationNode
  uint32_t value_count = 0;
  std::vector<float> values;  // those for missing, then for each category id (see ColumnSchema)

  size_t output_count() const { return value_count; }
  bool operator==(const CategoryLookupNode&) const = default;
  // `category_id` is -1 for a missing value.
  const float* get_values(int64_t category_id) const {
    GBDT_ASSERT(category_id >= -1 && (category_id + 2) * value_count <= std::ssize(values));
    return &values[(category_id + 1) * value_count];
  }
};

// Combines several categorical columns into one category id. A row's key is a mixed-radix number
// with a digit for each column: the category id plus 1, or 0 if missing. The output is the index of
// the key in `keys`, or keys.size() for an unseen key.
struct CategoryCombinationNode {
  std::vector<ColumnIndex> columns;
  std::vector<uint32_t> radices;
  std::vector<double> keys;  // ascending

  size_t output_count() const { return 1; }
};

// Applies `operation` to slot `left` and to slot `right` times `factor`.
struct ArithmeticNode {
  enum class Operation : uint8_t { sum, product, ratio };

  Operation operation = Operation::sum;
  SlotIndex left = 0;
  SlotIndex right = 0;
  double factor = 1;
  // For explanations only: the median of each input in training, and the fraction of the output's
  // variation that is due to `left`. The medians are NaN in a version 1 file.
  double left_center = std::numeric_limits<double>::quiet_NaN();
  double right_center = std::numeric_limits<double>::quiet_NaN();
  double left_fraction = 0.5;

  size_t output_count() const { return 1; }

  double apply(double left_value, double right_value) const {
    const double scaled = right_value * factor + 0.0;  // never -0
    if (operation == Operation::sum) return left_value + scaled;
    return operation == Operation::product ? left_value * scaled : left_value / scaled;
  }
};

// A calendar field of a timestamp column, in local time.
struct DatePartNode {
  // The hour has a fractional part. Monday is day 0 of the week, and the other parts count from 1.
  enum class Part : uint8_t { hour, day_of_week, day_of_month, month, day_of_year };

  ColumnIndex column = 0;
  Part part = Part::hour;
  UtcOffsets utc_offsets{};

  size_t output_count() const { return 1; }
};

// Outputs `score_count` linear scores of a text column's L2-normalized tf-idf vector, followed by
// the token count.
struct TextScoreNode {
  ColumnIndex column = 0;
  uint32_t score_count = 0;
  std::vector<uint32_t> vocabulary{};  // n-gram hashes, ascending
  std::vector<float> idf{};            // by vocabulary index
  std::vector<float> weights{};        // by vocabulary index, then score

  size_t output_count() const { return size_t{score_count} + 1; }
  bool operator==(const TextScoreNode&) const = default;
};

// Weighted sums of inputs that are first clipped and centered. With lower bounds of zero this is a
// ReLU layer of a neural network, and with no bounds it is a linear blend.
struct LinearNode {
  std::vector<SlotIndex> inputs;
  std::vector<double> lower_bounds;
  std::vector<double> upper_bounds;
  std::vector<double> centers;
  std::vector<double> weights;   // by output, then input
  std::vector<double> biases{};  // one for each output, or empty
  // If the node is an additive term of a booster: each input's gain, in the units of a split gain.
  std::vector<double> gains{};
  std::vector<double> missing_terms{};  // each input's term if it is missing; 0 if empty

  // Returns a node that neither clips nor centers its inputs.
  static LinearNode make_weighted_sum(const std::vector<SlotIndex>& inputs,
                                      std::vector<double> weights) {
    return {.inputs = inputs,
            .lower_bounds = std::vector(inputs.size(), -HUGE_VAL),
            .upper_bounds = std::vector(inputs.size(), HUGE_VAL),
            .centers = std::vector(inputs.size(), 0.0),
            .weights = std::move(weights)};
  }

  size_t output_count() const { return weights.size() / inputs.size(); }

  double get_missing_term(size_t input_index) const {
    return missing_terms.empty() ? 0 : missing_terms[input_index];
  }

  // Returns the value that the weights of the input multiply.
  double compute_term(size_t input_index, double value) const {
    return std::isnan(value)
               ? get_missing_term(input_index)
               : std::min(std::max(value, lower_bounds[input_index]), upper_bounds[input_index]) -
                     centers[input_index];
  }
};

// Each output is its base score plus the leaf values of the trees in order, divided by `divisor`.
struct EnsembleNode {
  std::vector<double> base_scores;
  std::vector<Tree> trees;
  double divisor = 1;

  size_t output_count() const { return base_scores.size(); }

  // Whether each tree i has scalar leaves and adds to output i % output_count().
  bool is_round_robin() const {
    for (size_t i = 0; i < trees.size(); ++i) {
      if (trees[i].output_count != 1 || trees[i].has_sparse_leaves() ||
          trees[i].first_output != i % output_count())
        return false;
    }
    return true;
  }

  // `sums` has `stride` values for each output.
  void apply_divisor(double* sums, size_t stride) const {
    if (divisor == 1) return;
    for (size_t i = 0; i < output_count() * stride; ++i) sums[i] /= divisor;
  }
};

struct LinkNode {
  LinkKind kind = LinkKind::identity;
  std::vector<SlotIndex> inputs;
  bool takes_offset = false;  // the caller passes an offset for each row, to add to the inputs

  size_t output_count() const { return get_link_output_count(kind, inputs.size()); }
};

// The smallest input at which the cumulative weight, in ascending order, reaches half the total.
struct WeightedMedianNode {
  std::vector<SlotIndex> inputs;
  std::vector<double> weights;

  size_t output_count() const { return 1; }
};

// The index of each alternative, and its name in kNodeNames, are part of the model format.
using Node =
    std::variant<EnsembleNode, LinkNode, CategoryLookupNode, WeightedMedianNode,
                 CategoryCombinationNode, ArithmeticNode, LinearNode, DatePartNode, TextScoreNode>;
inline constexpr auto kNodeNames =
    std::to_array<std::string_view>({"ensemble", "link", "lookup", "median", "joint", "cross",
                                     "linear", "date_part", "text_score"});

inline size_t get_output_count(const Node& node) {
  return std::visit([](const auto& typed_node) { return typed_node.output_count(); }, node);
}

// Returns an empty vector for an EnsembleNode, whose inputs are the slots of its splits.
std::vector<SlotIndex> get_input_slots(const Node& node);

// The class labels that a classifier's outputs correspond to.
struct ClassInfo {
  // The type of the labels that the user passed.
  enum class LabelType : uint8_t { as_stored, boolean, real };

  std::vector<Category> labels;  // one for each output; empty unless the model is a classifier
  LabelType label_type = LabelType::as_stored;
  std::vector<uint32_t> class_counts{};  // for each target, if there are several
  bool is_multilabel = false;            // each label is an independent binary decision
};

// A property of a model that prediction does not need, such as its loss.
struct MetadataEntry {
  std::string name;
  std::string value;
};

struct Model {
  Schema schema;
  std::vector<Node> nodes;
  ClassInfo classes{};
  std::vector<MetadataEntry> metadata{};

  size_t slot_count() const;
  size_t column_count() const { return schema.columns.size(); }
  const LinkNode& link() const { return std::get<LinkNode>(nodes.back()); }

  // Appends `node`, and returns its output slots.
  std::vector<SlotIndex> add_node(Node node);
  // Appends the node that computes the raw scores, and then the LinkNode.
  void add_output_nodes(Node raw_score_node, LinkKind kind, bool takes_offset = false) {
    std::vector<SlotIndex> raw_score_slots = add_node(std::move(raw_score_node));
    add_node(
        LinkNode{.kind = kind, .inputs = std::move(raw_score_slots), .takes_offset = takes_offset});
  }

  // Calls visit(node) for each node of type NodeType.
  template <class NodeType, class Visit>
  void for_each_node(const Visit& visit) const {
    for (const Node& node : nodes) {
      if (const NodeType* typed_node = std::get_if<NodeType>(&node)) visit(*typed_node);
    }
  }

  // Returns, for each slot, the input column that is reached by following first inputs, or
  // column_count() if there is none.
  std::vector<ColumnIndex> get_source_columns() const;
};

inline void require_valid(bool is_valid, const char* reason) {
  if (!is_valid) throw_input_error("the model is not valid: ", reason);
}

// Throws InputError unless `model` is safe to evaluate.
void validate_model(const Model& model);

}  // namespace gbdt
