// Converts relevance labels to the gains of NDCG.
#pragma once

#include <span>
#include <vector>

#include "data/label_info.hpp"
#include "params/parameter_spec.hpp"

namespace gbdt {

struct LabelGain {
  enum class Kind : uint8_t { exponential, linear, table };

  Kind kind = Kind::exponential;
  std::vector<double> table{};  // by label

  // Replaces the labels of one query with their gains times a common power of two, to which NDCG is
  // invariant. Without a table, negative labels are first shifted so that the lowest is 0. Throws
  // InputError for a label that is not an index of the table.
  void convert_labels(std::span<double> labels) const;
};

// Parses the `label_gain` parameter, whose value 'auto' depends on the labels. Collective.
LabelGain resolve_label_gain(const ParameterValue& value, const LabelInfo& label_info);

}  // namespace gbdt
