#include "loss/distributed_ranking.hpp"

#include <algorithm>

namespace gbdt {
namespace {

// The complete queries of which this worker has a row. Their rows are those of the queries that are
// entirely local, followed by those of the shared queries, which span workers.
class CompleteQueries {
 public:
  explicit CompleteQueries(const LabelInfo& local_labels) : row_indices_(local_labels.row_count) {
    const std::vector<uint32_t> query_ids = find_shared_rows(local_labels);
    shared_distribution_ = local_labels.row_distribution.select_rows(shared_rows_);
    std::vector<uint32_t> shared_ids;
    shared_ids.reserve(shared_rows_.size());
    for (const RowIndex row : shared_rows_) shared_ids.push_back(query_ids[row]);
    shared_ids = shared_distribution_.allgather_values(std::move(shared_ids));
    for (RowIndex index = 0; index < shared_ids.size(); ++index) {
      if (!local_labels.query_groups[shared_ids[index]].empty()) copied_indices_.push_back(index);
    }
    for (size_t i = 0; i < private_rows_.size(); ++i) row_indices_[private_rows_[i]] = i;
    shared_distribution_.for_each_row([&](size_t i, size_t index) {
      const auto copied = std::ranges::lower_bound(copied_indices_, index);
      row_indices_[shared_rows_[i]] = private_rows_.size() + (copied - copied_indices_.begin());
    });
    gather_labels(local_labels, query_ids);
  }

  const LabelInfo& label_info() const { return label_info_; }
  size_t get_row_index(size_t local_row) const { return row_indices_[local_row]; }

  // Writes a value for each row of the complete queries to `out`. Collective.
  void gather_values(const Column& local_values, double* out) const {
    for (const RowIndex row : private_rows_) *out++ = local_values[row];
    if (shared_distribution_.global_row_count() == 0) return;
    std::vector<double> shared_values;
    shared_values.reserve(shared_rows_.size());
    for (const RowIndex row : shared_rows_) shared_values.push_back(local_values[row]);
    shared_values = shared_distribution_.allgather_values(std::move(shared_values));
    for (const RowIndex index : copied_indices_) *out++ = shared_values[index];
  }

 private:
  // Returns the query index of each local row.
  std::vector<uint32_t> find_shared_rows(const LabelInfo& local_labels) {
    const RowGroups& queries = local_labels.query_groups;
    std::vector<uint32_t> query_ids(local_labels.row_count);
    std::vector<uint64_t> worker_counts(queries.size());
    for (size_t query = 0; query < queries.size(); ++query) {
      worker_counts[query] = queries[query].empty() ? 0 : 1;
      for (const RowIndex row : queries[query]) query_ids[row] = query;
    }
    local_labels.row_distribution.allreduce_sum(std::span(worker_counts));
    for (RowIndex row = 0; row < query_ids.size(); ++row)
      (worker_counts[query_ids[row]] > 1 ? shared_rows_ : private_rows_).push_back(row);
    return query_ids;
  }

  void gather_labels(const LabelInfo& local_labels, const std::vector<uint32_t>& query_ids) {
    const size_t row_count = private_rows_.size() + copied_indices_.size();
    const auto gather_column = [&](const Column& local_values) {
      AlignedBuffer<double> values(row_count);
      gather_values(local_values, values.data());
      return values;
    };
    label_info_.row_count = row_count;
    label_info_.row_distribution = RowDistribution(row_count);
    label_info_.labels = {Column::from_values(
        keep_alive(label_info_.owners, gather_column(local_labels.labels[0])).data())};
    label_info_.is_weighted = local_labels.is_weighted;
    if (local_labels.is_weighted)
      label_info_.weights = gather_column(Column::from_values(local_labels.weights.data()));
    const AlignedBuffer<double> ids =
        gather_column({query_ids.data(), sizeof(uint32_t), NumberType::u32});
    label_info_.query_groups = RowGroups(Column::from_values(ids.data()), row_count);
  }

  std::vector<RowIndex> private_rows_;  // the local rows of queries that are entirely local
  std::vector<RowIndex> shared_rows_;   // the other local rows
  RowDistribution shared_distribution_;
  std::vector<RowIndex> copied_indices_;  // the global rows of `shared_distribution_` that are used
  std::vector<RowIndex> row_indices_;     // by local row: its index in `label_info_`
  LabelInfo label_info_;
};

class DistributedRankingLoss final : public PrecomputedGradientLoss {
 public:
  // `loss` is bound to the labels of `queries`.
  DistributedRankingLoss(const LabelInfo& label_info, std::unique_ptr<CompleteQueries> queries,
                         std::unique_ptr<Loss> loss)
      : PrecomputedGradientLoss(label_info, loss->traits()),
        queries_(std::move(queries)),
        loss_(std::move(loss)),
        scores_(queries_->label_info().row_count, 1),
        derivatives_(queries_->label_info().row_count, 2) {}

  BaseScoreEstimate estimate_base_scores(ThreadPool& pool) const override {
    return loss_->estimate_base_scores(pool);
  }

  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override {
    queries_->gather_values(Column::from_values(scores.data_at(0, 0)), scores_.data_at(0, 0));
    loss_->prepare_scores(scores_, pool);
    for_each_block({0, queries_->label_info().row_count}, [&](IndexRange block) {
      loss_->compute_gradients(scores_, 0, block, derivatives_.data_at(0, block.begin),
                               derivatives_.data_at(1, block.begin));
    });
    for (size_t row = 0; row < label_info().row_count; ++row) {
      *gradients_.data_at(0, row) = *derivatives_.data_at(0, queries_->get_row_index(row));
      *hessians_.data_at(0, row) = *derivatives_.data_at(1, queries_->get_row_index(row));
    }
  }

  void compute_losses(const ScoreMatrix& /*scores*/, IndexRange /*block*/,
                      double* /*out*/) const override {
    throw std::logic_error("a ranking loss has no per-row loss values");
  }

 private:
  std::unique_ptr<CompleteQueries> queries_;
  std::unique_ptr<Loss> loss_;
  ScoreMatrix scores_;
  ScoreMatrix derivatives_;  // the gradients and the hessians
};

}  // namespace

std::unique_ptr<Loss> make_loss_on_complete_queries(const LabelInfo& label_info,
                                                    const LossFactory& make_loss) {
  // Labels without queries come from callers that need only the traits of the loss.
  if (!label_info.row_distribution.is_distributed() || label_info.query_groups.size() == 0)
    return make_loss(label_info);
  auto queries = std::make_unique<CompleteQueries>(label_info);
  std::unique_ptr<Loss> loss = make_loss(queries->label_info());
  return std::make_unique<DistributedRankingLoss>(label_info, std::move(queries), std::move(loss));
}

}  // namespace gbdt
