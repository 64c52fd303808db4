// The serialized fields of each model type, in file order.
//
// An archive is a writer or a reader. visit_fields calls archive(name, field) for each field of an
// object, which is const for a writer and mutable for a reader.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include "model/model.hpp"
#include "model/schema_fields.hpp"

namespace gbdt {

// An archive stores a vector of such a type as one numeric array.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

// Throws InputError if T is an integer type that cannot represent `value`.
template <Arithmetic T>
T convert_exactly(double value) {
  if constexpr (std::is_integral_v<T>) {
    require_valid(value >= std::numeric_limits<T>::lowest() &&
                      value <= std::numeric_limits<T>::max() && static_cast<T>(value) == value,
                  "an integer field is out of range");
  }
  return static_cast<T>(value);
}

constexpr auto get_enum_names(LinkKind /*kind*/) {
  return std::to_array<std::string_view>({"identity", "exp", "two_classes", "softmax", "sigmoid",
                                          "sorted", "mean_and_deviation", "log"});
}

constexpr auto get_enum_names(ClassInfo::LabelType /*type*/) {
  return std::to_array<std::string_view>({"as_stored", "boolean", "real"});
}

constexpr auto get_enum_names(ArithmeticNode::Operation /*operation*/) {
  return std::to_array<std::string_view>({"sum", "product", "ratio"});
}

constexpr auto get_enum_names(DatePartNode::Part /*part*/) {
  return std::to_array<std::string_view>(
      {"hour", "day_of_week", "day_of_month", "month", "day_of_year"});
}

// Archives one field of all the splits as an array.
template <class Splits, class T>
void visit_split_field(auto& archive, const char* name, Splits& splits, T Tree::Split::* field) {
  std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values;
  if constexpr (std::is_const_v<Splits>) {
    values.reserve(splits.size());
    for (const Tree::Split& split : splits) values.push_back(split.*field);
    archive(name, values);
  } else {
    archive(name, values);
    if (splits.empty()) splits.resize(values.size());
    require_valid(values.empty() || values.size() == splits.size(),
                  "a tree's split arrays differ in size");
    for (size_t i = 0; i < values.size(); ++i) splits[i].*field = values[i];
  }
}

void visit_fields(auto& archive, MaybeConst<Tree> auto& tree) {
  archive("first_output", tree.first_output);
  archive("width", tree.output_count);
  visit_split_field(archive, "slot", tree.splits, &Tree::Split::slot);
  visit_split_field(archive, "threshold", tree.splits, &Tree::Split::threshold);
  visit_split_field(archive, "missing_left", tree.splits, &Tree::Split::missing_left);
  visit_split_field(archive, "left", tree.splits, &Tree::Split::left);
  visit_split_field(archive, "right", tree.splits, &Tree::Split::right);
  visit_split_field(archive, "set", tree.splits, &Tree::Split::category_set_index);
  visit_split_field(archive, "gain", tree.splits, &Tree::Split::gain);
  archive("sets", tree.category_sets);
  archive("cover", tree.covers);
  archive("value", tree.values);
  archive("value_start", tree.value_starts);
  archive("value_output", tree.value_outputs);
}

void visit_fields(auto& archive, MaybeConst<EnsembleNode> auto& node) {
  archive("start", node.base_scores);
  archive("divisor", node.divisor);
  archive("trees", node.trees);
}

void visit_fields(auto& archive, MaybeConst<LinkNode> auto& node) {
  archive("function", node.kind);
  archive("inputs", node.inputs);
  archive("takes_offset", node.takes_offset);
}

void visit_fields(auto& archive, MaybeConst<CategoryLookupNode> auto& node) {
  archive("column", node.column);
  archive("width", node.value_count);
  archive("values", node.values);
}

void visit_fields(auto& archive, MaybeConst<WeightedMedianNode> auto& node) {
  archive("inputs", node.inputs);
  archive("weights", node.weights);
}

void visit_fields(auto& archive, MaybeConst<CategoryCombinationNode> auto& node) {
  archive("columns", node.columns);
  archive("radices", node.radices);
  archive("keys", node.keys);
}

void visit_fields(auto& archive, MaybeConst<ArithmeticNode> auto& node) {
  archive("operation", node.operation);
  archive("left", node.left);
  archive("right", node.right);
  archive("factor", node.factor);
  if (!has_version(archive, 2)) return;
  archive("left_center", node.left_center);
  archive("right_center", node.right_center);
  archive("left_fraction", node.left_fraction);
}

void visit_fields(auto& archive, MaybeConst<LinearNode> auto& node) {
  archive("inputs", node.inputs);
  archive("lows", node.lower_bounds);
  archive("highs", node.upper_bounds);
  archive("centres", node.centers);
  archive("weights", node.weights);
  archive("biases", node.biases);
  if (!has_version(archive, 2)) return;
  archive("gains", node.gains);
  archive("missing_terms", node.missing_terms);
}

void visit_fields(auto& archive, MaybeConst<DatePartNode> auto& node) {
  archive("column", node.column);
  archive("part", node.part);
  archive("transitions", node.utc_offsets.transitions);
  archive("utc_offsets", node.utc_offsets.offset_seconds);
}

void visit_fields(auto& archive, MaybeConst<TextScoreNode> auto& node) {
  archive("column", node.column);
  archive("score_count", node.score_count);
  archive("vocabulary", node.vocabulary);
  archive("idf", node.idf);
  archive("weights", node.weights);
}

void visit_fields(auto& archive, MaybeConst<ClassInfo> auto& classes) {
  archive("labels", classes.labels);
  archive("type", classes.label_type);
  archive("sizes", classes.class_counts);
  archive("independent", classes.is_multilabel);
}

void visit_fields(auto& archive, MaybeConst<MetadataEntry> auto& entry) {
  archive("name", entry.name);
  archive("value", entry.value);
}

void visit_fields(auto& archive, MaybeConst<Model> auto& model) {
  archive("schema", model.schema);
  archive("nodes", model.nodes);
  archive("classes", model.classes);
  archive("metadata", model.metadata);
}

// Default-constructs alternative `index` in `value`, and calls initialize(alternative).
template <class... Alternatives, class Initialize>
void emplace_alternative(std::variant<Alternatives...>& value, size_t index,
                         const Initialize& initialize) {
  require_valid(index < sizeof...(Alternatives), "a type tag is unknown");
  size_t candidate_index = 0;
  const auto emplace_if_selected = [&]<class T>(std::type_identity<T> /*type*/) {
    if (candidate_index++ == index) initialize(value.template emplace<T>());
  };
  (emplace_if_selected(std::type_identity<Alternatives>()), ...);
}

}  // namespace gbdt
