#include "training_data/training_input.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/error.hpp"
#include "training_data/row_grouping.hpp"

namespace gbdt {
namespace {

constexpr LabelDomain kWeightDomain{0, std::numeric_limits<double>::max(),
                                    "finite and not negative"};
constexpr LabelDomain kOffsetDomain{-1e100, 1e100, "between -1e100 and 1e100"};
constexpr double kMinLabelScale = 1e-100;
constexpr size_t kMaxClassCount = 10'000;
constexpr int kMaxWeightGapBits = 20;

// Throws InputError if a value is outside `domain`. Returns the maximum absolute value.
double validate_column(const Column& column, size_t row_count, const LabelDomain& domain,
                       const std::string& argument_name, const std::string& message_suffix = "") {
  double max_magnitude = 0;
  for_each_value<double>(column, row_count, [&](size_t row, double value) {
    if (std::abs(value) > max_magnitude) max_magnitude = std::abs(value);
    if (value >= domain.low && value <= domain.high) return;
    if (std::isnan(value))
      throw_input_error(ErrorArgument{argument_name}, " is missing (NaN) in row ", ErrorRow{row},
                        ": fill or drop that row");
    throw_input_error(ErrorArgument{argument_name}, " is ", value, " in row ", ErrorRow{row},
                      ", but must be ", domain.description, message_suffix);
  });
  return max_magnitude;
}

Column select_column_rows(Column column, const RowSubset& rows) {
  if (rows) column.row_indices = rows->data();
  return column;
}

AlignedBuffer<double> copy_rows(const Column& column, const RowSubset& rows,
                                size_t selected_count) {
  AlignedBuffer<double> values(selected_count);
  select_column_rows(column, rows).read({0, selected_count}, values.data());
  return values;
}

// The minimum and maximum of non-negative values. `+=` merges two ranges, for allreduce.
struct NonNegativeRange {
  double min_value = HUGE_VAL;
  double max_value = 0;

  NonNegativeRange& operator+=(const NonNegativeRange& other) {
    min_value = std::min(min_value, other.min_value);
    max_value = std::max(max_value, other.max_value);
    return *this;
  }
};

double allreduce_max(const RowDistribution& distribution, double local_max) {
  return distribution.allreduce(NonNegativeRange{local_max, local_max}).max_value;
}

// Weights that exceed the sum of all smaller ones by a factor of over 2^kMaxWeightGapBits would
// round the other rows' gradients to zero. This multiplies the smaller weights by a power of two
// that reduces each such gap to about that limit, which changes a weighted mean by about 1e-6 of
// the range of its values. Collective.
void limit_weight_gaps(std::span<double> weights, const RowDistribution& distribution) {
  using Limits = std::numeric_limits<double>;
  constexpr int kMinExponent = Limits::min_exponent - Limits::digits;
  const auto get_bucket = [](double weight) { return std::ilogb(weight) - kMinExponent; };
  std::vector<uint64_t> counts(Limits::max_exponent - kMinExponent);
  for (const double weight : weights) ++counts[get_bucket(weight)];
  distribution.allreduce_sum(std::span(counts));
  // By bucket: the number of bits that are removed from the gaps below it.
  std::vector<int> removed_bits(counts.size());
  int total_removed_bits = 0;
  int previous_bucket = 0;
  double sum = 0;  // of the weights up to `previous_bucket`, in units of its power of two
  for (int bucket = 0; bucket < std::ssize(counts); ++bucket) {
    if (counts[bucket] == 0) continue;
    const int gap = bucket - previous_bucket;
    const int limited_gap = sum > 0 ? std::min(gap, std::ilogb(sum) + 2 + kMaxWeightGapBits) : gap;
    total_removed_bits += gap - limited_gap;
    removed_bits[bucket] = total_removed_bits;
    sum = std::ldexp(sum, -limited_gap) + static_cast<double>(counts[bucket]);
    previous_bucket = bucket;
  }
  for (double& weight : weights)
    weight = std::ldexp(weight, total_removed_bits - removed_bits[get_bucket(weight)]);
}

// Stores `weights` in `label_info`, rescaled to mean 1. Stores nothing if all weights are equal.
void set_normalized_weights(LabelInfo& label_info, AlignedBuffer<double> weights) {
  NonNegativeRange local_range;
  for (const double weight : weights.span()) local_range += {weight, weight};
  const NonNegativeRange range = label_info.row_distribution.allreduce(local_range);
  if (range.min_value == range.max_value) return;
  if (range.min_value > 0 && range.max_value > std::ldexp(range.min_value, kMaxWeightGapBits))
    limit_weight_gaps(weights.span(), label_info.row_distribution);
  // Dividing by the maximum first prevents the sum from overflowing.
  for (double& weight : weights.span()) weight /= range.max_value;
  ThreadPool pool(1);
  const double mean = label_info.compute_weighted_mean(pool, [&](IndexRange block, double* output) {
    std::copy_n(&weights[block.begin], block.size(), output);
  });
  for (double& weight : weights.span()) weight /= mean;
  label_info.weights = std::move(weights);
  label_info.is_weighted = true;
}

void validate_label_columns(const TrainingInput& input, const LossDescriptor& loss,
                            const RowDistribution& distribution, const std::string& argument_name) {
  if (input.class_count > kMaxClassCount) {
    throw_input_error(ErrorArgument{"y"}, " has ", input.class_count, " classes, and the limit is ",
                      kMaxClassCount, ". If y is a regression target, use a regressor");
  }
  if (input.labels.empty()) throw_input_error(ErrorArgument{argument_name}, " has no columns");
  const LabelDomain class_domain{0, static_cast<double>(input.class_count) - 1,
                                 input.labels.size() > 1 ? "0 or 1" : "the index of a class"};
  const LabelDomain& domain = input.class_count > 0 ? class_domain : loss.label_domain;
  for (const Column& labels : input.labels) {
    const double local_max = validate_column(labels, input.row_count(), domain, argument_name,
                                             concat(" for loss='", loss.name, "'"));
    const double max_magnitude = allreduce_max(distribution, local_max);
    if (max_magnitude > 0 && max_magnitude < kMinLabelScale) {
      throw_input_error(ErrorArgument{argument_name}, " has a maximum absolute value below ",
                        kMinLabelScale, ": rescale it");
    }
  }
  check_labels(loss, input.labels, input.row_count(), argument_name);
}

}  // namespace

void validate_weights(const Column& weights, size_t row_count, const RowDistribution& distribution,
                      const std::string& argument_name) {
  const double local_max = validate_column(weights, row_count, kWeightDomain, argument_name);
  if (allreduce_max(distribution, local_max) == 0)
    throw_input_error(ErrorArgument{argument_name},
                      " is zero in every row: at least one weight must be positive");
}

void validate_training_input(const TrainingInput& input, const LossDescriptor& loss,
                             std::string_view argument_suffix) {
  const auto get_argument_name = [&](std::string_view name) {
    return concat(name, argument_suffix);
  };
  const size_t row_count = input.row_count();
  const RowDistribution distribution = input.get_row_distribution();
  if (distribution.global_row_count() == 0)
    throw_input_error(ErrorArgument{get_argument_name("X")}, " has no rows");
  if (row_count > kMaxTrainingRowCount) {
    throw_input_error(ErrorArgument{get_argument_name("X")}, " has ", row_count,
                      " rows, and one process trains on at most ", kMaxTrainingRowCount);
  }
  validate_label_columns(input, loss, distribution, get_argument_name("y"));
  for (const Column& offsets : input.offsets)
    validate_column(offsets, row_count, kOffsetDomain, get_argument_name("offset"));
  if (input.weights)
    validate_weights(*input.weights, row_count, distribution, get_argument_name("sample_weight"));
  if (input.task == Task::ranking && !input.query_ids) {
    throw_input_error(
        "a ranker needs ", get_argument_name("qid"),
        ": the query id of each row. For scikit-learn's searches to forward it, enable metadata "
        "routing and call set_fit_request(qid=True).set_score_request(qid=True)");
  }
  const LabelDomain id_domain{0, static_cast<double>(distribution.global_row_count()) - 1,
                              "below the number of rows"};
  if (input.group_ids) validate_column(*input.group_ids, row_count, id_domain, "groups");
  if (input.query_ids)
    validate_column(*input.query_ids, row_count, id_domain, get_argument_name("qid"));
}

RowSubset find_positive_weight_rows(const TrainingInput& input) {
  if (!input.weights) return std::nullopt;
  std::vector<RowIndex> rows;
  for_each_value<double>(*input.weights, input.row_count(), [&](size_t row, double weight) {
    if (weight > 0) rows.push_back(row);
  });
  const size_t zero_weight_count = input.row_count() - rows.size();
  if (input.get_row_distribution().allreduce(zero_weight_count) == 0) return std::nullopt;
  return rows;
}

LabelInfo make_label_info(const TrainingInput& input, const RowSubset& rows) {
  const size_t row_count = rows ? rows->size() : input.row_count();
  LabelInfo label_info;
  label_info.row_count = row_count;
  label_info.row_distribution = input.get_row_distribution().select_rows(rows);
  label_info.class_count = input.class_count;
  // Labels and offsets are read in every round, so non-contiguous columns are copied once.
  const auto make_contiguous = [&](std::vector<Column> columns) {
    if (!rows && columns.size() <= 1) return columns;
    for (Column& column : columns) {
      column = Column::from_values(
          keep_alive(label_info.owners, copy_rows(column, rows, row_count)).data());
    }
    return columns;
  };
  label_info.labels = make_contiguous(input.labels);
  label_info.offsets = make_contiguous(input.offsets);
  if (input.weights) set_normalized_weights(label_info, copy_rows(*input.weights, rows, row_count));
  if (input.query_ids)
    label_info.query_groups =
        group_rows_by_id(select_column_rows(*input.query_ids, rows), label_info.row_distribution);
  return label_info;
}

RowGroups make_row_groups(const TrainingInput& input, const RowSubset& rows) {
  const std::optional<Column>& ids = input.group_ids ? input.group_ids : input.query_ids;
  if (!ids) return {};
  return group_rows_by_id(select_column_rows(*ids, rows),
                          input.get_row_distribution().select_rows(rows));
}

}  // namespace gbdt
