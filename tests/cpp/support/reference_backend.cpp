// Each floating-point expression here is normative, including its operand types and its order of
// operations, without fused multiply-adds. All sums over rows are integer sums, so another back end
// may compute them in any order.
#include "support/reference_backend.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "tree/outlier_quantization.hpp"

namespace gbdt::testing {
namespace {

using Derivatives = GradientPair<double>;
using RowList = std::vector<size_t>;  // ascending

struct Dataset {
  explicit Dataset(ScoredDataset dataset)
      : row_count(dataset.matrix.row_count()),
        features(dataset.matrix.features()),
        scores(std::move(dataset.scores)) {
    for (size_t feature = 0; feature < features.size(); ++feature) {
      const BinColumn& column = dataset.matrix.get_bin_column(feature);
      std::vector<BinIndex>& row_bins = bins.emplace_back(row_count, column.default_bin);
      const size_t entry_count = column.is_sparse ? column.row_indices.size() : row_count;
      for (size_t entry = 0; entry < entry_count; ++entry) {
        row_bins[column.is_sparse ? column.row_indices[entry] : entry] = column.bins[entry];
      }
    }
  }

  size_t row_count;
  std::vector<Feature> features;
  std::vector<std::vector<BinIndex>> bins;  // by feature, then row
  HostScores scores;
};

// The state that all trees of a booster share.
struct BoosterState {
  const TreeConfig& config;
  const LabelInfo& label_info;
  std::deque<Dataset> datasets{};  // the training set, then the evaluation sets
  // The current round's derivatives times the sample weights, by output of the loss, then row.
  std::vector<std::vector<Derivatives>> derivatives{};
  CoarseGrid coarse_grid{};

  const Dataset& training() const { return datasets.front(); }
};

// The state of the current tree.
struct TreeState {
  std::vector<std::vector<FixedPointSum>> quantized;  // by output of the tree, then row
  std::vector<float> covers;                          // by row
  std::vector<RowList> node_rows;                     // by node
};

// Returns a number in (0, 1) for each row, which depends only on `seed` and the row's index.
std::vector<double> sample_uniforms(const RowDistribution& row_distribution, uint64_t seed) {
  std::vector<double> uniforms;
  for_each_block({0, row_distribution.local_row_count()}, [&](IndexRange block) {
    const auto values = row_distribution.sample_uniform_block(seed, block);
    uniforms.insert(uniforms.end(), values.begin(), values.begin() + std::ssize(block));
  });
  return uniforms;
}

// Returns nullopt if the row is an outlier. The gradient and the hessian share `uniform`.
std::optional<FixedPointSum> round_stochastically(Derivatives derivatives, QuantizationScale scale,
                                                  double uniform) {
  const double gradient = derivatives.gradient / scale.gradient;
  const double hessian = derivatives.hessian / scale.hessian;
  const bool is_in_range = std::abs(gradient) <= packing::kMaxQuantizedGradient &&
                           hessian <= packing::kMaxQuantizedHessian;
  if (!is_in_range) return std::nullopt;
  // std::llrint rounds ties to even.
  const GradientPair<int64_t> quantized{std::llrint(gradient + (uniform - 0.5)),
                                        std::llrint(hessian + (uniform - 0.5))};
  const auto compute_remainder = [](double scaled, int64_t rounded, int64_t remainder_units) {
    const auto units = static_cast<double>(remainder_units);
    return std::llrint(std::min((scaled - static_cast<double>(rounded)) * units, units - 1));
  };
  return FixedPointSum{
      .quantized = quantized,
      .remainder = {
          compute_remainder(gradient, quantized.gradient, packing::kGradientRemainderUnits),
          compute_remainder(hessian, quantized.hessian, packing::kHessianRemainderUnits)}};
}

// Quantizes one output, and increases `scale` until no sum of outliers can overflow. Rows that are
// not sampled count as outliers too.
std::vector<FixedPointSum> quantize_output(const std::vector<Derivatives>& derivatives,
                                           const std::vector<double>& uniforms,
                                           QuantizationScale& scale) {
  std::vector<FixedPointSum> quantized(derivatives.size());
  while (true) {
    double outlier_count = 0;
    Derivatives max_magnitude;
    for (size_t row = 0; row < derivatives.size(); ++row) {
      if (const auto rounded = round_stochastically(derivatives[row], scale, uniforms[row])) {
        quantized[row] = *rounded;
        continue;
      }
      quantized[row] = quantize_outlier(derivatives[row], scale, row);
      ++outlier_count;
      max_magnitude = {std::max(max_magnitude.gradient, std::abs(derivatives[row].gradient)),
                       std::max(max_magnitude.hessian, derivatives[row].hessian)};
    }
    if (ensure_scale_fits_outliers(scale, outlier_count, max_magnitude)) return quantized;
  }
}

class ReferenceGrowerBackend final : public GrowerBackend {
 public:
  ReferenceGrowerBackend(const BoosterState& booster, TreeState& tree,
                         const SplitEvaluator& split_evaluator)
      : training_(booster.training()),
        coarse_grid_(booster.coarse_grid),
        tree_(tree),
        split_evaluator_(split_evaluator) {}

  int64_t root_row_count() const override { return std::ssize(tree_.node_rows[kRootNode]); }

  // The batch size never affects the tree. expand_nodes() accepts any size.
  size_t get_max_batch_size() const override { return 1; }

  void evaluate_root(SplitQuery& root) override { evaluate_node(root); }

  // A parent keeps its rows, because the grower may discard the expansion.
  void expand_nodes(std::span<ExpandEntry> batch) override {
    for (ExpandEntry& entry : batch) {
      tree_.node_rows.resize(entry.children[1].node + 1);
      for (const size_t row : tree_.node_rows[entry.parent]) {
        const BinIndex bin = training_.bins[entry.split.feature][row];
        const size_t side = entry.split.condition.goes_left(bin) ? 0 : 1;
        tree_.node_rows[entry.children[side].node].push_back(row);
      }
      for (SplitQuery& child : entry.children) evaluate_node(child);
    }
  }

  void release_node(NodeId /*node*/) override {}

 private:
  // SplitRank selects the best split, even if that one is invalid and another is valid.
  void evaluate_node(SplitQuery& query) const {
    if (!query.should_evaluate) return;
    for (FeatureIndex feature = 0; feature < training_.features.size(); ++feature) {
      const SplitInfo split = find_feature_split(feature, query);
      if (split.get_rank().is_better_than(query.best_split.get_rank())) query.best_split = split;
    }
    coarse_grid_.convert_to_feature_bins(query.best_split);
  }

  // A histogram sums the quantized values without their remainders. A coarse feature is searched
  // like any other, on its merged bins.
  SplitInfo find_feature_split(FeatureIndex feature, const SplitQuery& query) const {
    const CoarseBins* coarse_bins = coarse_grid_.find_coarse_bins(feature);
    const auto bin_count = static_cast<uint32_t>(
        coarse_bins != nullptr ? kCoarseBinCount : training_.features[feature].bin_count());
    const HistogramLayout layout{
        .features = {{.feature_index = feature,
                      .first_bin = 0,
                      .bin_count = bin_count,
                      .is_categorical = training_.features[feature].is_categorical}},
        .bin_count = bin_count,
        .total_bin = bin_count - 1,
        .features_with_missing = {}};
    const size_t stride = Histogram::compute_stride(layout);
    const size_t channel_count = count_channels(tree_.quantized.size());
    std::vector<int64_t> sums(channel_count * stride);
    for (const size_t row : tree_.node_rows[query.node]) {
      size_t bin = training_.bins[feature][row];
      if (coarse_bins != nullptr) bin = coarse_bins->get_coarse_bin(bin);
      sums[kCountChannel * stride + bin] += 1;
      for (size_t k = 0; k < tree_.quantized.size(); ++k) {
        sums[get_gradient_channel(k) * stride + bin] += tree_.quantized[k][row].quantized.gradient;
        sums[get_hessian_channel(k) * stride + bin] += tree_.quantized[k][row].quantized.hessian;
      }
    }
    for (size_t channel = 0; channel < channel_count; ++channel) {
      int64_t* bins = &sums[channel * stride];
      std::partial_sum(bins, bins + bin_count, bins);
    }
    const Histogram histogram{.data = reinterpret_cast<std::byte*>(sums.data()),
                              .stride = stride,
                              .channel_count = channel_count,
                              .is_wide = true};
    return split_evaluator_.find_best_split(layout, histogram, query.constraints);
  }

  const Dataset& training_;
  const CoarseGrid& coarse_grid_;
  TreeState& tree_;
  const SplitEvaluator& split_evaluator_;
};

class ReferenceTreeBackend final : public TreeBackend {
 public:
  ReferenceTreeBackend(BoosterState& booster, const SplitEvaluator& split_evaluator)
      : booster_(booster), grower_backend_(booster, tree_, split_evaluator) {}

  void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                        GradientBlock& out) override {
    for (size_t k = 0; k < output_count(); ++k) {
      for (const auto& [rows, destination] : ranges) {
        for (size_t i = 0; i < rows.size(); ++i) {
          const Derivatives derivatives = booster_.derivatives[first_output + k][rows.begin + i];
          out.gradients(k)[destination + i] = derivatives.gradient;
          out.hessians(k)[destination + i] = derivatives.hessian;
        }
      }
    }
  }

  std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan) override {
    tree_ = {};
    const std::vector<double> importance_weights = sample_rows(plan);
    for (size_t row = 0; row < row_count(); ++row) {
      tree_.covers.push_back(
          static_cast<float>(importance_weights[row] * booster_.label_info.get_weight(row)));
    }
    std::vector<QuantizationScale> scales = plan.scales;
    for (size_t k = 0; k < output_count(); ++k) {
      std::vector<Derivatives> derivatives = booster_.derivatives[plan.first_output + k];
      for (size_t row = 0; row < row_count(); ++row) {
        derivatives[row].gradient *= importance_weights[row];
        derivatives[row].hessian *= importance_weights[row];
      }
      const std::vector<double> uniforms =
          sample_uniforms(booster_.label_info.row_distribution, plan.rounding_seeds[k]);
      tree_.quantized.push_back(quantize_output(derivatives, uniforms, scales[k]));
    }
    return scales;
  }

  GrowerBackend& get_grower_backend() override { return grower_backend_; }

  // Each row's cover is truncated before it is added.
  LeafSums sum_leaves(std::span<const NodeId> leaves) override {
    LeafSums sums{.gradients = std::vector<FixedPointSum>(leaves.size() * output_count()),
                  .covers = std::vector<int64_t>(leaves.size())};
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      for (const size_t row : tree_.node_rows[leaves[leaf]]) {
        sums.covers[leaf] +=
            static_cast<int64_t>(tree_.covers[row] * static_cast<float>(LeafSums::kCoverUnits));
        for (size_t k = 0; k < output_count(); ++k) {
          sums.gradients[leaf * output_count() + k] += tree_.quantized[k][row];
        }
      }
    }
    return sums;
  }

  // Any shard size up to kShardRows gives the same model.
  LeafRows get_leaf_rows(const BinnedTree& binned_tree) override {
    constexpr size_t kShardRows = size_t{1} << 16;
    LeafRows rows{.leaf_count = binned_tree.leaves.size(),
                  .shard_count = ceil_div(row_count(), kShardRows),
                  .segments = {},
                  .weights = tree_.covers};
    segment_offsets_.assign(rows.leaf_count * rows.shard_count, {});
    for (size_t leaf = 0; leaf < rows.leaf_count; ++leaf) {
      for (const size_t row : tree_.node_rows[binned_tree.leaves[leaf]]) {
        segment_offsets_[leaf * rows.shard_count + row / kShardRows].push_back(row % kShardRows);
      }
    }
    for (size_t i = 0; i < segment_offsets_.size(); ++i) {
      rows.segments.push_back(
          {.first_row = i % rows.shard_count * kShardRows, .offsets = segment_offsets_[i]});
    }
    return rows;
  }

  // Updates every row, sampled or not. `leaves` only allows a back end to skip the traversal of the
  // training rows that it has already partitioned.
  void add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                          std::span<const NodeId> /*leaves*/) override {
    for (Dataset& dataset : booster_.datasets) {
      for (size_t row = 0; row < dataset.row_count; ++row) {
        ChildIndex node = tree.root();
        while (!is_leaf(node)) {
          const auto& [feature, condition] = splits[node];
          const bool goes_left = condition.goes_left(dataset.bins[feature][row]);
          node = goes_left ? tree.splits[node].left : tree.splits[node].right;
        }
        for (size_t k = 0; k < tree.output_count; ++k) {
          *dataset.scores.matrix().data_at(tree.first_output + k, row) +=
              tree.values[decode_leaf(node) * tree.output_count + k];
        }
      }
    }
  }

 private:
  size_t row_count() const { return booster_.training().row_count; }
  size_t output_count() const { return booster_.config.output_count; }

  // Assigns the sampled rows to the root, and returns each row's importance weight. Only
  // gradient-based sampling has weights other than 1.
  std::vector<double> sample_rows(const GradientPlan& plan) {
    const SamplingConfig sampling = booster_.config.sampling;
    const bool is_gradient_based = sampling.is_enabled() && sampling.is_gradient_based;
    const std::vector<double> uniforms =
        sample_uniforms(booster_.label_info.row_distribution, plan.sampling_seed);
    std::vector<double> importance_weights(row_count(), 1);
    RowList& root_rows = tree_.node_rows.emplace_back();
    for (size_t row = 0; row < row_count(); ++row) {
      const double probability =
          is_gradient_based ? compute_sampling_probability(plan, row) : sampling.fraction;
      const bool is_sampled = uniforms[row] < probability;
      if (is_sampled) root_rows.push_back(row);
      if (is_gradient_based) importance_weights[row] = is_sampled ? 1 / probability : 0;
    }
    return importance_weights;
  }

  double compute_sampling_probability(const GradientPlan& plan, size_t row) const {
    double squared_norm = 0;
    for (size_t k = 0; k < output_count(); ++k) {
      const Derivatives derivatives = booster_.derivatives[plan.first_output + k][row];
      const double gradient = derivatives.gradient * plan.importances[k].gradient_factor;
      const double hessian = derivatives.hessian * plan.importances[k].hessian_factor;
      squared_norm = squared_norm + gradient * gradient + hessian * hessian;
    }
    return std::min(std::sqrt(squared_norm), 1.0);
  }

  BoosterState& booster_;
  TreeState tree_;
  ReferenceGrowerBackend grower_backend_;
  std::vector<std::vector<uint16_t>> segment_offsets_;  // the storage of get_leaf_rows()
};

class ReferenceBoostingBackend final : public BoostingBackend {
 public:
  explicit ReferenceBoostingBackend(BackendInputs inputs)
      : loss_(inputs.loss),
        pool_(inputs.pool),
        state_{.config = inputs.config, .label_info = inputs.loss.label_info()} {
    state_.datasets.emplace_back(std::move(inputs.training));
  }

  BackendTraits get_traits() const override { return {}; }
  std::span<const Feature> get_features() const override { return state_.training().features; }
  DatasetScores& get_training_scores() override { return state_.datasets.front().scores; }

  DatasetScores& add_eval_set(ScoredDataset dataset) override {
    return state_.datasets.emplace_back(std::move(dataset)).scores;
  }

  // All trees of a round fit the derivatives at the scores from before the round.
  void prepare_loss_gradients() override {
    const size_t row_count = state_.training().row_count;
    const ScoreMatrix& scores = get_training_scores().get_host_scores();
    ScoreMatrix gradients(row_count, scores.output_count());
    ScoreMatrix hessians(row_count, scores.output_count());
    loss_.prepare_scores(scores, pool_);
    for (size_t output = 0; output < scores.output_count(); ++output) {
      for_each_block({0, row_count}, [&](IndexRange block) {
        loss_.compute_gradients(scores, output, block, gradients.data_at(output, block.begin),
                                hessians.data_at(output, block.begin));
      });
    }
    set_host_gradients({.gradients = &gradients, .hessians = &hessians});
  }

  void set_host_gradients(HostGradients host) override {
    state_.derivatives.assign(host.gradients->output_count(), {});
    for (size_t output = 0; output < state_.derivatives.size(); ++output) {
      for (size_t row = 0; row < state_.training().row_count; ++row) {
        const double weight = state_.label_info.get_weight(row);
        state_.derivatives[output].push_back({*host.gradients->data_at(output, row) * weight,
                                              *host.hessians->data_at(output, row) * weight});
      }
    }
  }

  void set_coarse_grid(const CoarseGrid& grid) override { state_.coarse_grid = grid; }

  std::unique_ptr<TreeBackend> make_tree_backend(const SplitEvaluator& split_evaluator,
                                                 ThreadPool& /*pool*/) override {
    return std::make_unique<ReferenceTreeBackend>(state_, split_evaluator);
  }

 private:
  Loss& loss_;
  ThreadPool& pool_;
  BoosterState state_;
};

}  // namespace

std::unique_ptr<BoostingBackend> ReferenceBackendFactory::make_backend(BackendInputs inputs) const {
  if (inputs.loss.label_info().row_distribution.is_distributed()) {
    throw std::logic_error("the reference back end does not support distributed training");
  }
  return std::make_unique<ReferenceBoostingBackend>(std::move(inputs));
}

}  // namespace gbdt::testing
