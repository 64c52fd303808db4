#include "backend/cuda/device_dataset.hpp"

#include <cmath>

#include "backend/cuda/device_table.hpp"
#include "backend/cuda/tree_arguments.hpp"
#include "metric/target_average.hpp"

namespace gbdt::cuda {

void upload_scores(const ScoreMatrix& scores, size_t row_count, double* destination, Stream& stream,
                   ThreadPool& pool) {
  stream.upload_matrix(destination, {row_count, scores.output_count()}, pool,
                       [&](size_t output, IndexRange rows, double* out) {
                         std::copy_n(scores.data_at(output, rows.begin), rows.size(), out);
                       });
}

DeviceDataset::DeviceDataset(ScoredDataset dataset, Stream& stream, ThreadPool& pool)
    : stream_(stream),
      matrix_(std::move(dataset.matrix)),
      scores_(stream.device(), row_count() * dataset.scores.output_count()),
      host_scores_(std::move(dataset.scores)),
      is_host_output_stale_(host_scores_.output_count()) {
  upload_bins(pool);
  upload_scores(host_scores_, row_count(), scores_.data(), stream_, pool);
}

void DeviceDataset::upload_bins(ThreadPool& pool) {
  std::vector<size_t> host_features;
  for (size_t feature = 0; feature < features().size(); ++feature) {
    if (matrix_.get_bin_column(feature).is_sparse) throw_sparse_input_error();
    bin_columns_.push_back(matrix_.get_bin_column(feature).device_bins);
    if (bin_columns_.back() == nullptr) host_features.push_back(feature);
  }
  uploaded_bins_ = {stream_.device(), host_features.size() * row_count()};
  stream_.upload_matrix(uploaded_bins_.data(), {row_count(), host_features.size()}, pool,
                        [&](size_t i, IndexRange rows, BinIndex* out) {
                          std::copy_n(matrix_.get_dense_bins(host_features[i]) + rows.begin,
                                      rows.size(), out);
                        });
  for (size_t i = 0; i < host_features.size(); ++i)
    bin_columns_[host_features[i]] = uploaded_bins_.data() + i * row_count();
}

LossInputs DeviceDataset::get_loss_inputs(const Loss& loss, ThreadPool& pool) {
  return losses_.try_emplace(&loss, loss, stream_, pool).first->second.make_inputs(scores_.data());
}

void DeviceDataset::enqueue_tree(const Tree& tree, std::span<const BinnedSplit> splits,
                                 Stream& tree_stream) {
  std::vector<TreeSplit> tree_splits(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    tree_splits[i] = {.bins = bin_columns_[splits[i].feature],
                      .children = {tree.splits[i].left, tree.splits[i].right},
                      .condition = splits[i].condition};
  }
  tree_stream.launch(AddTreeArguments{.root = tree.root(),
                                      .splits = tree_stream.stage(tree_splits),
                                      .leaf_values = tree_stream.stage(tree.values),
                                      .output_count = tree.output_count,
                                      .row_count = row_count(),
                                      .scores = scores_.data() + tree.first_output * row_count()},
                     ceil_div(row_count(), kThreadsPerBlock));
}

void DeviceDataset::invalidate_host_scores(const Tree& tree) {
  const std::scoped_lock lock(host_mutex_);
  std::fill_n(is_host_output_stale_.begin() + tree.first_output, tree.output_count, true);
}

// Copies only the stale outputs, because a concurrent tree may be reading another.
const ScoreMatrix& DeviceDataset::get_host_scores() {
  const std::scoped_lock lock(host_mutex_);
  ThreadPool calling_thread(1);
  for (size_t k = 0; k < host_scores_.output_count(); ++k) {
    if (!is_host_output_stale_[k]) continue;
    stream_.download(scores_.data() + k * row_count(), {host_scores_.data_at(k, 0), row_count()},
                     calling_thread);
    is_host_output_stale_[k] = false;
  }
  return host_scores_;
}

std::optional<double> DeviceDataset::compute_mean(const LossInputs& loss, ElementwiseMetric metric,
                                                  size_t label_column) {
  const size_t block_count = ceil_div(row_count(), kTileRows);
  stream_.fill_zero(partial_sums_.reserve(stream_.device(), block_count), block_count);
  stream_.launch(SumMetricArguments{.loss = loss,
                                    .metric = metric,
                                    .label_column = label_column,
                                    .out = partial_sums_.data()},
                 block_count);
  ExactSum sum;
  for (const PartialSum& partial : stream_.read(partial_sums_.data(), block_count)) {
    if (partial.has_overflow) return std::nullopt;
    sum += ExactSum(partial.top_slice, std::to_array(partial.slice_sums));
  }
  return sum.value() / static_cast<double>(row_count());
}

double DeviceDataset::compute_mean_loss(Loss& loss, ThreadPool& pool) {
  const LossInputs inputs = get_loss_inputs(loss, pool);
  const std::optional<double> mean = inputs.family == LossFamily::host_only
                                         ? std::nullopt
                                         : compute_mean(inputs, ElementwiseMetric::none, 0);
  return mean ? *mean : gbdt::compute_mean_loss(loss, get_host_scores(), pool);
}

std::optional<double> DeviceDataset::compute_metric(ElementwiseMetric metric, const Loss& loss) {
  const LinkKind link = loss.traits().link;
  const bool is_supported = metric == ElementwiseMetric::accuracy
                                ? link == LinkKind::two_classes || link == LinkKind::softmax
                                : link == LinkKind::identity || link == LinkKind::exp;
  if (metric == ElementwiseMetric::none || !is_supported) return std::nullopt;
  ThreadPool calling_thread(1);
  const LossInputs inputs = get_loss_inputs(loss, calling_thread);
  if (metric == ElementwiseMetric::accuracy) return compute_mean(inputs, metric, 0);
  const double mean_error = average_over_targets(inputs.label_column_count, [&](size_t k) {
    return compute_mean(inputs, metric, k).value_or(NAN);
  });
  if (std::isnan(mean_error)) return std::nullopt;
  return metric == ElementwiseMetric::rmse ? std::sqrt(mean_error) : mean_error;
}

void DeviceDataset::add_columns(const TableView& values, ThreadPool& pool) {
  if (values.columns.empty()) return;
  get_host_scores();
  add_to_scores(values, 1, host_scores_, pool);
  upload_scores(host_scores_, row_count(), scores_.data(), stream_, pool);
}

}  // namespace gbdt::cuda
