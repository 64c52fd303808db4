#include "binning/bin_mapper.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Independent searches are interleaved to hide the latency of each lookup.
constexpr size_t kInterleavedCount = 4;

// `indices` has, for each lane, the index of its node among the nodes at Depth.
template <size_t Depth, size_t TreeDepth, class T>
[[gnu::always_inline]] inline void descend_tree(const T* nodes, const Vec<T>* values,
                                                Vec<LaneIndex<T>>* indices) {
  if constexpr (Depth < TreeDepth) {
    constexpr size_t kNodeCount = size_t{1} << Depth;
#pragma GCC unroll 4
    for (size_t k = 0; k < kInterleavedCount; ++k) {
      const auto goes_right = values[k] > lookup<kNodeCount>(nodes + kNodeCount, indices[k]);
      indices[k] += indices[k] - goes_right;  // a true comparison is -1
    }
    descend_tree<Depth + 1, TreeDepth>(nodes, values, indices);
  }
}

// Searches with one value in each lane.
template <size_t TreeDepth, class T>
void search_values(const ThresholdSearchTree<T>& tree, const T* source, size_t count,
                   BinIndex* __restrict bins) {
  using Indices = Vec<LaneIndex<T>>;
  constexpr size_t kChunkSize = 64;
  const T* nodes = tree.nodes.data();
  const auto missing_bin = splat<Indices>(tree.missing_bin);
  for (size_t first = 0; first < count; first += kChunkSize) {
    LaneIndex<T> wide_bins[kChunkSize];
    for (size_t i = 0; i < kChunkSize; i += kInterleavedCount * kLanes<T>) {
      Vec<T> values[kInterleavedCount];
      Indices indices[kInterleavedCount] = {};
#pragma GCC unroll 4
      for (size_t k = 0; k < kInterleavedCount; ++k)
        values[k] = load(source + first + i + k * kLanes<T>);
      descend_tree<0, TreeDepth>(nodes, values, indices);
#pragma GCC unroll 4
      for (size_t k = 0; k < kInterleavedCount; ++k) {
        // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
        store(wide_bins + i + k * kLanes<T>, values[k] == values[k] ? indices[k] : missing_bin);
      }
    }
    // GCC vectorizes this loop, but narrows a single vector lane by lane on AVX2.
    for (size_t i = 0; i < kChunkSize; ++i) bins[first + i] = static_cast<BinIndex>(wide_bins[i]);
  }
}

// Order-preserving integer keys of one vector's worth of byte lanes. Element i has byte i of every
// key, least significant first and biased for a signed comparison. NaN has 127 in every byte.
template <class T>
using KeyBytes = std::array<Bytes, sizeof(T)>;

template <class T>
[[gnu::always_inline]] inline KeyBytes<T> load_key_bytes(const T* source) {
  using Keys = Vec<LaneIndex<T>>;
  constexpr LaneIndex<T> kMaxKey = std::numeric_limits<LaneIndex<T>>::max();
  constexpr LaneIndex<T> kBias = kMaxKey / 255;  // 0x80 in all but the top byte
  KeyBytes<T> bytes;
#pragma GCC unroll 8
  for (size_t i = 0; i < sizeof(T); ++i) {
    const Vec<T> values = load(source + i * kLanes<T>) + T{0};  // the addition turns -0 into 0
    const auto bits = reinterpret<Keys>(values);
    // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
    const Keys keys = values == values ? bits ^ ((bits < 0) & kMaxKey) : splat<Keys>(kMaxKey);
    bytes[i] = reinterpret<Bytes>(keys ^ kBias);
  }
#pragma GCC unroll 3
  for (size_t width = sizeof(T); width > 1; width /= 2) {
    const KeyBytes<T> interleaved = bytes;
#pragma GCC unroll 4
    for (size_t i = 0; i < sizeof(T) / 2; ++i) {
      bytes[i] = shuffle_lanes<0, 2>(interleaved[2 * i], interleaved[2 * i + 1]);
      bytes[sizeof(T) / 2 + i] = shuffle_lanes<1, 2>(interleaved[2 * i], interleaved[2 * i + 1]);
    }
  }
  return bytes;
}

// By byte of the key, then by node.
template <class T>
using NodeBytes = std::array<std::array<uint8_t, 256>, sizeof(T)>;

// Like descend_tree, for kLanes<uint8_t> values in each of two interleaved searches.
template <size_t Depth, size_t TreeDepth, class T>
[[gnu::always_inline]] inline void descend_key_tree(const NodeBytes<T>& nodes,
                                                    const KeyBytes<T>* keys, Bytes* indices) {
  if constexpr (Depth < TreeDepth) {
    constexpr size_t kNodeCount = size_t{1} << Depth;
#pragma GCC unroll 2
    for (size_t k = 0; k < 2; ++k) {
      ByteMask goes_right{};
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(T); ++i) {
        const auto key = reinterpret<ByteMask>(keys[k][i]);
        const auto node =
            reinterpret<ByteMask>(lookup_byte_table<kNodeCount>(&nodes[i][kNodeCount], indices[k]));
        goes_right = (key > node) | ((key == node) & goes_right);
      }
      indices[k] += indices[k] - reinterpret<Bytes>(goes_right);
    }
    descend_key_tree<Depth + 1, TreeDepth, T>(nodes, keys, indices);
  }
}

// Searches with one byte of a key in each lane. A byte permute then looks up more thresholds for
// more values than a permute of whole values does.
template <size_t TreeDepth, class T>
void search_key_bytes(const ThresholdSearchTree<T>& tree, const T* source, size_t count,
                      BinIndex* bins) {
  constexpr size_t kWidth = kLanes<uint8_t>;
  alignas(64) NodeBytes<T> nodes;
  for (size_t node = 0; node < std::max(size_t{1} << TreeDepth, kPermuteTableBytes + kWidth);
       node += kWidth) {
    const KeyBytes<T> bytes = load_key_bytes(&tree.nodes[node >> TreeDepth == 0 ? node : 0]);
    for (size_t i = 0; i < sizeof(T); ++i) store(&nodes[i][node], bytes[i]);
  }
  const auto missing_bin = splat<Bytes>(tree.missing_bin);
  for (size_t first = 0; first < count; first += 2 * kWidth) {
    const KeyBytes<T> keys[] = {load_key_bytes(source + first),
                                load_key_bytes(source + first + kWidth)};
    Bytes indices[2] = {};
    descend_key_tree<0, TreeDepth, T>(nodes, keys, indices);
#pragma GCC unroll 2
    for (size_t k = 0; k < 2; ++k) {
      const auto is_missing = (keys[k][sizeof(T) - 1] == 127) & (keys[k][sizeof(T) - 2] == 127);
      store(bins + first + k * kWidth, is_missing != 0 ? missing_bin : indices[k]);
    }
  }
}

template <size_t TreeDepth, class T>
void search_fixed_depth(const ThresholdSearchTree<T>& tree, const T* source, size_t count,
                        BinIndex* bins) {
  // AVX-512 permutes whole values quickly at every depth.
  constexpr bool kHasNarrowPermute = kPermuteTableBytes > 0 && kPermuteTableBytes < 64;
  if constexpr (kHasNarrowPermute && TreeDepth >= (sizeof(T) == 4 ? 6 : 4)) {
    search_key_bytes<TreeDepth>(tree, source, count, bins);
  } else {
    search_values<TreeDepth>(tree, source, count, bins);
  }
}

template <class T>
void search_tree(const ThresholdSearchTree<T>& tree, const T* values, size_t count,
                 BinIndex* bins) {
  static constexpr std::array kSearchByDepth{
      search_fixed_depth<0, T>, search_fixed_depth<1, T>, search_fixed_depth<2, T>,
      search_fixed_depth<3, T>, search_fixed_depth<4, T>, search_fixed_depth<5, T>,
      search_fixed_depth<6, T>, search_fixed_depth<7, T>, search_fixed_depth<8, T>};
  kSearchByDepth[tree.depth](tree, values, count, bins);
}

constexpr BinMapperKernels kTable{search_tree<float>, search_tree<double>};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(BinMapperKernels)
