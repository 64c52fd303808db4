#include "metric/gathered_metric.hpp"

#include <algorithm>

namespace gbdt {
namespace {

// Returns the values of all workers' rows. Collective.
AlignedBuffer<double> allgather_column(const Column& column, const RowDistribution& distribution) {
  return distribution.allgather_columns<double>(
      1, [&](size_t, IndexRange rows, double* out) { column.read(rows, out); });
}

LabelInfo allgather_labels(const LabelInfo& local_labels) {
  const RowDistribution& distribution = local_labels.row_distribution;
  LabelInfo label_info;
  label_info.row_count = distribution.global_row_count();
  label_info.row_distribution = RowDistribution(label_info.row_count);
  label_info.class_count = local_labels.class_count;
  for (const Column& labels : local_labels.labels) {
    label_info.labels.push_back(Column::from_values(
        keep_alive(label_info.owners, allgather_column(labels, distribution)).data()));
  }
  label_info.is_weighted = local_labels.is_weighted;
  if (local_labels.is_weighted) {
    label_info.weights =
        allgather_column(Column::from_values(local_labels.weights.data()), distribution);
  }
  if (local_labels.query_groups.size() > 0) {
    const std::vector<uint32_t> ids = local_labels.query_groups.gather_ids(distribution);
    label_info.query_groups = RowGroups({ids.data(), sizeof ids[0], NumberType::u32}, ids.size());
  }
  return label_info;
}

}  // namespace

Metric::Function make_gathering_function(Metric::Function function) {
  return [function = std::move(function)](const LabelInfo& local_labels,
                                          const ScoreMatrix& local_predictions, ThreadPool& pool) {
    const RowDistribution& distribution = local_labels.row_distribution;
    if (!distribution.is_distributed()) return function(local_labels, local_predictions, pool);
    const LabelInfo label_info = allgather_labels(local_labels);
    ScoreMatrix predictions(label_info.row_count, local_predictions.output_count());
    for (size_t k = 0; k < predictions.output_count(); ++k) {
      const AlignedBuffer<double> values =
          allgather_column(Column::from_values(local_predictions.data_at(k, 0)), distribution);
      std::copy_n(values.data(), label_info.row_count, predictions.data_at(k, 0));
    }
    return function(label_info, predictions, pool);
  };
}

}  // namespace gbdt
