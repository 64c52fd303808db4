#include "backend/cpu/histogram_cache.hpp"

#include "runtime/assert.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {

HistogramCache::HistogramCache(std::span<const FeatureGroup> groups, size_t channel_count,
                               size_t budget_bytes)
    : channel_count_(channel_count), budget_bytes_(budget_bytes) {
  for (const FeatureGroup& group : groups) {
    max_bin_count_ += Histogram::compute_stride(group) + kVectorBins;
  }
  set_layout(groups);
  require_memory(3.0 * static_cast<double>(get_node_bytes(true)),
                 "storing the histograms of one split");
}

void HistogramCache::set_layout(std::span<const FeatureGroup> groups) {
  GBDT_ASSERT(entries_.empty());
  bin_offsets_.assign(1, 0);
  for (const FeatureGroup& group : groups) {
    bin_offsets_.push_back(bin_offsets_.back() + Histogram::compute_stride(group));
  }
  GBDT_ASSERT(bin_offsets_.back() <= max_bin_count_);
}

Histogram HistogramCache::get_view(NodeHistograms& histograms, size_t group_index) const {
  GBDT_ASSERT(histograms.memory.size() >= get_node_bytes(histograms.is_wide));
  return {.data = &histograms.memory[bin_offsets_[group_index] * channel_count_ *
                                     (histograms.is_wide ? 8 : 4)],
          .stride = bin_offsets_[group_index + 1] - bin_offsets_[group_index],
          .channel_count = channel_count_,
          .is_wide = histograms.is_wide};
}

NodeHistograms HistogramCache::allocate(bool is_wide) {
  while (true) {
    // Wide nodes occur early in a tree, so narrow nodes can reuse their buffers.
    for (size_t size_class = is_wide ? 1 : 0; size_class < free_lists_.size(); ++size_class) {
      if (free_lists_[size_class].empty()) continue;
      NodeHistograms histograms{std::move(free_lists_[size_class].back()), is_wide};
      free_lists_[size_class].pop_back();
      return histograms;
    }
    // The histograms of one split are allocated even if they exceed the budget.
    if (allocated_bytes_ + get_node_bytes(is_wide) <= budget_bytes_ ||
        (free_lists_[0].empty() && entries_.empty())) {
      allocated_bytes_ += get_node_bytes(is_wide);
      return {AlignedBuffer<std::byte>(get_node_bytes(is_wide)), is_wide};
    }
    if (free_lists_[0].empty()) {
      recycle(std::move(entries_.extract(entries_.begin()).mapped()));
    } else {
      free_lists_[0].pop_back();
      allocated_bytes_ -= get_node_bytes(false);
    }
  }
}

void HistogramCache::recycle(NodeHistograms histograms) {
  if (!histograms.is_allocated()) return;
  const bool has_wide_capacity = histograms.memory.size() == get_node_bytes(true);
  free_lists_[has_wide_capacity ? 1 : 0].push_back(std::move(histograms.memory));
}

void HistogramCache::insert(NodeId node, double gain, NodeHistograms histograms) {
  if (node >= gains_.size()) gains_.resize(node + 1);
  GBDT_ASSERT(histograms.is_allocated() && !entries_.contains({gains_[node], node}));
  gains_[node] = gain;
  entries_.emplace(std::pair(gain, node), std::move(histograms));
}

NodeHistograms HistogramCache::extract(NodeId node) {
  if (node >= gains_.size()) return {};
  auto entry = entries_.extract({gains_[node], node});
  return entry ? std::move(entry.mapped()) : NodeHistograms{};
}

}  // namespace gbdt
