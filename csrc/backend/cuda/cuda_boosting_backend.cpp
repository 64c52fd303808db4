#include "backend/cuda/cuda_boosting_backend.hpp"

#include "backend/cuda/cuda_tree_backend.hpp"

namespace gbdt::cuda {
namespace {

// The histograms of one booster take at most this fraction of the free memory, because other folds
// may be created later.
constexpr size_t kFreeBytesPerHistogramByte = 4;
// An upper bound on a tree's memory for each row: two row indices, a cover, an importance weight
// and a packed gradient.
constexpr size_t kTreeBytesPerRow = 28;

class CudaBoostingBackend final : public BoostingBackend {
 public:
  CudaBoostingBackend(BackendInputs inputs, const Device& device, size_t max_histogram_bytes)
      : loss_(inputs.loss),
        config_(inputs.config),
        pool_(inputs.pool),
        timer_(inputs.timer),
        stream_(device),
        training_(datasets_.emplace_back(std::move(inputs.training), stream_, pool_)),
        features_(training_, config_.output_count, stream_, pool_),
        gradient_inputs_{.loss = training_.get_loss_inputs(loss_, pool_)} {
    const size_t available_bytes = device.query_free_bytes() / kFreeBytesPerHistogramByte;
    // A tree spends much of its time on round trips, which concurrent trees overlap.
    const size_t tree_count = std::min(config_.trees_per_round(), pool_.size());
    const bool fits_concurrent_trees =
        tree_count * row_count() * kTreeBytesPerRow < available_bytes;
    traits_ = {.concurrent_tree_count = fits_concurrent_trees ? tree_count : 1,
               .prefers_speculative_expansion = true};
    traits_.threads_per_tree = pool_.size() / traits_.concurrent_tree_count;
    budget_ = choose_histogram_budget(
        features_, config_.limits,
        std::min(max_histogram_bytes, available_bytes / traits_.concurrent_tree_count));
  }

  BackendTraits get_traits() const override { return traits_; }
  std::span<const Feature> get_features() const override { return training_.features(); }
  DatasetScores& get_training_scores() override { return training_; }

  DatasetScores& add_eval_set(ScoredDataset dataset) override {
    return datasets_.emplace_back(std::move(dataset), stream_, pool_);
  }

  void prepare_loss_gradients() override {
    gradient_inputs_.host_gradients = gradient_inputs_.host_hessians = nullptr;
    if (gradient_inputs_.loss.family == LossFamily::host_only) compute_host_gradients();
    if (gradient_inputs_.loss.family == LossFamily::softmax) compute_log_normalizers();
  }

  void set_host_gradients(HostGradients host) override {
    const size_t value_count = row_count() * host.gradients->output_count();
    double* gradients = uploaded_derivatives_.reserve(stream_.device(), 2 * value_count);
    upload_scores(*host.gradients, row_count(), gradients, stream_, pool_);
    upload_scores(*host.hessians, row_count(), gradients + value_count, stream_, pool_);
    gradient_inputs_.host_gradients = gradients;
    gradient_inputs_.host_hessians = gradients + value_count;
  }

  void set_coarse_grid(const CoarseGrid& grid) override {
    features_.set_coarse_grid(grid, stream_, pool_);
  }

  std::unique_ptr<TreeBackend> make_tree_backend(const SplitEvaluator& split_evaluator,
                                                 ThreadPool& pool) override {
    const CudaTreeBackend::Inputs inputs{.device = stream_.device(),
                                         .datasets = datasets_,
                                         .features = features_,
                                         .gradient_inputs = gradient_inputs_,
                                         .config = config_,
                                         .budget = budget_,
                                         .timer = timer_};
    return std::make_unique<CudaTreeBackend>(inputs, split_evaluator, pool);
  }

 private:
  size_t row_count() const { return training_.row_count(); }

  void compute_log_normalizers() {
    double* log_normalizers = log_normalizers_.reserve(stream_.device(), row_count());
    stream_.launch(ComputeLogNormalizersArguments{gradient_inputs_.loss, log_normalizers},
                   ceil_div(row_count(), kThreadsPerBlock));
    stream_.synchronize();
    gradient_inputs_.log_normalizers = log_normalizers;
  }

  void compute_host_gradients() {
    const ScoreMatrix& scores = training_.get_host_scores();
    if (!host_derivatives_) {
      host_derivatives_ = {ScoreMatrix(row_count(), scores.output_count()),
                           ScoreMatrix(row_count(), scores.output_count())};
    }
    ScoreMatrix& gradients = host_derivatives_->first;
    ScoreMatrix& hessians = host_derivatives_->second;
    loss_.prepare_scores(scores, pool_);
    pool_.parallel_for_blocks(row_count(), [&](IndexRange block) {
      for (size_t k = 0; k < scores.output_count(); ++k) {
        loss_.compute_gradients(scores, k, block, gradients.data_at(k, block.begin),
                                hessians.data_at(k, block.begin));
      }
    });
    set_host_gradients({.gradients = &gradients, .hessians = &hessians});
  }

  Loss& loss_;
  const TreeConfig& config_;
  ThreadPool& pool_;
  PhaseTimer* timer_;
  Stream stream_;
  std::deque<DeviceDataset> datasets_;
  DeviceDataset& training_;
  DeviceFeatures features_;
  GradientInputs gradient_inputs_;
  BackendTraits traits_;
  HistogramBudget budget_;
  DeviceBuffer<double> log_normalizers_;
  DeviceBuffer<double> uploaded_derivatives_;  // the gradients, then the hessians
  std::optional<std::pair<ScoreMatrix, ScoreMatrix>> host_derivatives_;
};

}  // namespace

std::unique_ptr<BoostingBackend> CudaBackendFactory::make_backend(BackendInputs inputs) const {
  GBDT_ASSERT(!inputs.loss.label_info().row_distribution.is_distributed());
  return std::make_unique<CudaBoostingBackend>(std::move(inputs), device_, max_histogram_bytes_);
}

// Concurrent folds overlap their round trips, and all folds are in device memory in either case.
bool CudaBackendFactory::should_parallelize_folds(const BinnedMatrix& /*matrix*/,
                                                  const RowDistribution& /*row_distribution*/,
                                                  size_t fold_count, size_t thread_count) const {
  return fold_count > 1 && thread_count > 1;
}

}  // namespace gbdt::cuda
