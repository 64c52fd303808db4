#include "explain/tree_sampler.hpp"

#include <algorithm>
#include <bit>

#include "runtime/random.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

constexpr uint64_t kOrderSeed = 1;
constexpr uint64_t kBranchSeed = 2;

template <class Predicate>
SampleMask select_samples(const Predicate& predicate) {
  unsigned mask = 0;
  for (size_t sample = 0; sample < kGroupSampleCount; ++sample)
    mask |= static_cast<unsigned>(predicate(sample)) << sample;
  return mask;
}

std::array<ChildIndex, 2> get_children(const Tree::Split& split) {
  return {split.left, split.right};
}

// Discards the content of `buffer` if it has fewer than `word_count` words.
void reserve_words(AlignedBuffer<uint64_t>& buffer, size_t word_count) {
  if (buffer.size() >= word_count) return;
  require_memory(8.0 * static_cast<double>(word_count), "explaining");
  buffer = AlignedBuffer<uint64_t>(word_count, 0);
}

}  // namespace

SampleMask BackgroundSamples::compute_left_mask(const Tree& tree, size_t split_index,
                                                double left_fraction, size_t group) const {
  const Tree::Split& split = tree.splits[split_index];
  if (has_slot[split.slot] != 0) {
    const double* slot_values =
        values.get_values(features.value_indices[split.slot]) + get_first_row(group);
    return select_samples(
        [&](size_t sample) { return goes_left(tree, split, slot_values[sample]); });
  }
  // A systematic sample of branches by cover, rotated by a random number of samples.
  const uint64_t seed = derive_seed(kBranchSeed, group);
  const double left_count =
      kGroupSampleCount * left_fraction - sample_uniform(seed, 2 * split_index);
  return std::rotl(
      select_samples([&](size_t sample) { return static_cast<double>(sample) < left_count; }),
      static_cast<int>(sample_integer(seed, 2 * split_index + 1, kGroupSampleCount)));
}

TreeSampler::TreeSampler(const BackgroundSamples& background, const SlotMatrix& explained,
                         PairHybrids& hybrids, size_t interaction_stride, ThreadPool& pool)
    : features_(background.features),
      background_(background),
      explained_(explained),
      hybrids_(hybrids),
      interaction_stride_(interaction_stride),
      pool_(pool),
      kernels_(get_kernels<SampleMaskKernels>()),
      word_count_(get_mask_word_count(explained.stride)) {}

void TreeSampler::add_tree(const SampledTree& sampled_tree, double* sums, size_t score_stride) {
  select_tree(*sampled_tree.tree);
  const auto add_values = [&](std::optional<FixedFeature> fixed_feature) {
    for (size_t batch = 0; batch * kMaxCountedGroupCount < sampled_tree.groups.size(); ++batch) {
      const IndexRange groups = sampled_tree.groups.get_chunk(batch, kMaxCountedGroupCount);
      count_batch(groups, fixed_feature);
      add_batch_values(sampled_tree, groups.size(), fixed_feature, sums, score_stride);
    }
  };
  add_values(std::nullopt);
  // The interaction of features a and b is the value of b with a present, minus that with a absent.
  for (uint32_t feature = 0; interaction_stride_ > 0 && feature < tree_features_.size();
       ++feature) {
    for (const bool is_present : {true, false}) add_values(FixedFeature{feature, is_present});
  }
}

void TreeSampler::select_tree(const Tree& tree) {
  tree_ = &tree;
  tree_features_.clear();
  splits_.clear();
  reserve_words(split_masks_, tree.splits.size() * kMasksPerSplit * word_count_);
  std::fill_n(get_split_masks(0, 0), 2 * word_count_, ~uint64_t{0});
  const std::vector<double> covers = tree.compute_split_covers();
  for (size_t index = 0; index < tree.splits.size(); ++index) {
    const Tree::Split& split = tree.splits[index];
    SplitState& state = splits_.emplace_back();
    for (size_t side = 0; side < 2; ++side) {
      const uint32_t feature = features_.get_features(split.slot)[side];
      state.local_features[side] =
          std::ranges::find(tree_features_, feature) - tree_features_.begin();
      if (state.local_features[side] == tree_features_.size()) tree_features_.push_back(feature);
    }
    state.left_fraction = compute_cover_fraction(tree.get_cover(split.left, covers), covers[index]);
    const double* values = explained_.get_values(features_.value_indices[split.slot]);
    uint64_t* left_masks = get_split_masks(index, kExplainedLeft);
    if (split.category_set_index < 0) {
      kernels_.compare_values(split, values, explained_.stride, left_masks);
      continue;
    }
    const auto get_mask = [&](size_t row) {
      return static_cast<SampleMask>(kAllSamples * goes_left(tree, split, values[row]));
    };
    pack_sample_masks(explained_.stride, get_mask, left_masks);
  }
  steps_.clear();
  step_splits_.clear();
  step_starts_.assign(1, 0);
  counter_count_ = 0;
  for (uint32_t feature = 0; feature < tree_features_.size(); ++feature) add_feature_steps(feature);
  reserve_words(counters_, counter_count_ * word_count_);
  uint64_t* next_counters = counters_.data();
  for (SplitStep& step : steps_) {
    for (size_t side = 0; side < 2; ++side) {
      if (step.is_counted[side])
        step.outputs[side] = std::exchange(next_counters, next_counters + word_count_);
    }
  }
}

// Leaves the outputs of counted leaves unset.
void TreeSampler::add_feature_steps(uint32_t local_feature) {
  pool_.throw_if_cancelled();
  // Both flags include the splits that read the feature.
  is_above_feature_.resize(splits_.size());
  is_below_feature_.resize(splits_.size());
  for (size_t index = splits_.size(); index-- > 0;) {
    const auto [first, second] = splits_[index].local_features;
    is_below_feature_[index] = is_above_feature_[index] =
        static_cast<uint8_t>(first == local_feature || second == local_feature);
    for (const ChildIndex child : get_children(tree_->splits[index])) {
      if (!is_leaf(child)) is_above_feature_[index] |= is_above_feature_[child];
    }
  }
  for (uint32_t index = 0; index < splits_.size(); ++index) {
    if ((is_above_feature_[index] | is_below_feature_[index]) == 0) continue;
    SplitStep& step = steps_.emplace_back();
    step_splits_.push_back(index);
    step.node_masks = get_split_masks(index, 0);
    step.explained_left = get_split_masks(index, kExplainedLeft);
    step.hybrid_left = get_split_masks(index, kHybridLeft);
    for (size_t side = 0; side < 2; ++side) {
      const ChildIndex child = get_children(tree_->splits[index])[side];
      if (is_leaf(child)) {
        step.is_counted[side] = is_below_feature_[index] != 0;
        counter_count_ += is_below_feature_[index];
        continue;
      }
      is_below_feature_[child] |= is_below_feature_[index];
      if ((is_above_feature_[child] | is_below_feature_[child]) != 0)
        step.outputs[side] = get_split_masks(child, 0);
    }
  }
  step_starts_.push_back(steps_.size());
}

void TreeSampler::count_batch(IndexRange groups, std::optional<FixedFeature> fixed_feature) {
  std::fill_n(counters_.data(), counter_count_ * word_count_, 0);
  for (size_t group = groups.begin; group < groups.end; ++group) {
    pool_.throw_if_cancelled();
    sample_orders(group, fixed_feature);
    route_samples(group);
    for (uint32_t feature = 0; feature < tree_features_.size(); ++feature)
      update_selectors(feature);
    kernels_.run_steps(steps_, explained_.stride);
  }
}

// Each odd sample has the reverse order of the preceding one.
void TreeSampler::sample_orders(size_t group, std::optional<FixedFeature> fixed_feature) {
  order_keys_.resize(tree_features_.size());
  const uint64_t seed = derive_seed(kOrderSeed, group);
  for (size_t feature = 0; feature < order_keys_.size(); ++feature) {
    // For one seed, derive_seed is a bijection, so no two keys are equal.
    for (size_t sample = 0; sample < kGroupSampleCount; sample += 2) {
      order_keys_[feature][sample] = derive_seed(seed, feature * kGroupSampleCount + sample);
      order_keys_[feature][sample + 1] = ~order_keys_[feature][sample];
    }
  }
  if (fixed_feature)
    order_keys_[fixed_feature->local_feature].fill(fixed_feature->is_present ? 0 : ~uint64_t{0});
}

// Computes the branches of the background rows and of the hybrids.
void TreeSampler::route_samples(size_t group) {
  for (size_t index = 0; index < splits_.size(); ++index) {
    const Tree::Split& split = tree_->splits[index];
    SplitState& state = splits_[index];
    state.background_left =
        background_.compute_left_mask(*tree_, index, state.left_fraction, group);
    if (!features_.is_pair(split.slot)) continue;
    const OrderKeys& first_keys = order_keys_[state.local_features[0]];
    const OrderKeys& second_keys = order_keys_[state.local_features[1]];
    hybrids_.compute_left_masks(
        *tree_, split, background_.get_first_row(group),
        select_samples([&](size_t sample) { return first_keys[sample] < second_keys[sample]; }),
        get_split_masks(index, kHybridLeft));
  }
}

void TreeSampler::update_selectors(uint32_t local_feature) {
  predecessors_.resize(tree_features_.size());
  for (size_t other = 0; other < predecessors_.size(); ++other) {
    predecessors_[other] = select_samples([&](size_t sample) {
      return order_keys_[other][sample] < order_keys_[local_feature][sample];
    });
  }
  for (size_t coalition = 0; coalition < 2; ++coalition) {
    predecessors_[local_feature] = coalition == 0 ? 0 : kAllSamples;
    for (size_t step = step_starts_[local_feature]; step < step_starts_[local_feature + 1];
         ++step) {
      const SplitState& state = splits_[step_splits_[step]];
      const SampleMask has_first = predecessors_[state.local_features[0]];
      const SampleMask has_second = predecessors_[state.local_features[1]];
      steps_[step].selectors[coalition] = {
          .uses_explained = static_cast<SampleMask>(has_first & has_second),
          .uses_hybrid = static_cast<SampleMask>(has_first ^ has_second),
          .background_left =
              static_cast<SampleMask>(state.background_left & ~(has_first | has_second))};
    }
  }
}

void TreeSampler::add_batch_values(const SampledTree& sampled_tree, size_t group_count,
                                   std::optional<FixedFeature> fixed_feature, double* sums,
                                   size_t score_stride) {
  double weight = 1 / static_cast<double>(sampled_tree.groups.size() * kGroupSampleCount);
  const double offset = -static_cast<double>(group_count * kGroupSampleCount);
  // An interaction is the total of two sums, which are estimated separately.
  if (fixed_feature) weight *= fixed_feature->is_present ? 0.5 : -0.5;
  for (uint32_t feature = 0; feature < tree_features_.size(); ++feature) {
    const uint32_t first_feature = fixed_feature ? fixed_feature->local_feature : feature;
    if (fixed_feature && first_feature == feature) continue;
    const size_t sum_index =
        tree_features_[first_feature] * interaction_stride_ + tree_features_[feature];
    for (size_t step = step_starts_[feature]; step < step_starts_[feature + 1]; ++step) {
      for (size_t side = 0; side < 2; ++side) {
        if (!steps_[step].is_counted[side]) continue;
        const ChildIndex child = get_children(tree_->splits[step_splits_[step]])[side];
        tree_->for_each_leaf_value(decode_leaf(child), [&](size_t output, double value) {
          for (const auto [score, factor] :
               sampled_tree.ensemble_term->output_factors[tree_->first_output + output])
            kernels_.add_counters(steps_[step].outputs[side], offset, weight * factor * value,
                                  explained_.stride,
                                  sums + score * score_stride + sum_index * explained_.stride);
        });
      }
    }
  }
}

}  // namespace gbdt
