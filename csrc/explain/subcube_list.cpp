#include "explain/subcube_list.hpp"

#include "runtime/index_range.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// The bit of a subcube that fixes one feature to one source.
struct SourceBit {
  size_t word;
  uint64_t mask;

  SourceBit(uint32_t path_index, bool is_background)
      : word(kChunkMaskWordCount + size_t{path_index} / 64 * 2 + (is_background ? 1 : 0)),
        mask(uint64_t{1} << (path_index % 64)) {}

  // All rows if the bit is clear in `subcube`, and none if it is set.
  ChunkMask mask_if_clear(const uint64_t* subcube) const {
    return static_cast<ChunkMask>(-static_cast<int64_t>((subcube[word] & mask) == 0));
  }
};

ChunkMask get_row_mask(const uint64_t* subcube) { return ChunkMask{subcube[1]} << 64 | subcube[0]; }

}  // namespace

// Replaces a list's content. Whether a subcube is empty is unpredictable, so each is written, and
// an empty one is overwritten by the next.
class SubcubeList::Writer {
 public:
  Writer(SubcubeList& list, size_t max_count, size_t stride) : list_(list), stride_(stride) {
    if (const size_t size = max_count * stride; list.words_.size() < size) {
      require_memory(16.0 * static_cast<double>(size), "explaining");
      list.words_.resize(2 * size);
    }
    next_ = list.words_.data();
  }

  template <class... Bits>
  [[gnu::always_inline]] void append(const uint64_t* source, ChunkMask rows, Bits... bits) {
    next_[0] = static_cast<uint64_t>(rows);
    next_[1] = static_cast<uint64_t>(rows >> 64);
    next_[2] = source[2];
    next_[3] = source[3];
    if (stride_ > 4) [[unlikely]]
      std::copy(source + 4, source + stride_, next_ + 4);
    ((next_[bits.word] |= bits.mask), ...);
    const auto is_kept = static_cast<size_t>(rows != 0);
    next_ += stride_ & -is_kept;
    count_ += is_kept;
  }

  void finish() {
    list_.count_ = count_;
    list_.stride_ = stride_;
  }

 private:
  SubcubeList& list_;
  size_t stride_;
  size_t count_ = 0;
  uint64_t* next_;
};

void SubcubeList::reset(ChunkMask rows, size_t max_path_size) {
  count_ = 1;
  stride_ = kChunkMaskWordCount + 2 * ceil_div(max_path_size, 64);
  words_.assign(stride_, 0);
  words_[0] = static_cast<uint64_t>(rows);
  words_[1] = static_cast<uint64_t>(rows >> 64);
}

void SubcubeList::split_on_feature(uint32_t path_index, ChunkMask diverging,
                                   SubcubeList& same_branch, SubcubeList& other_branch) const {
  const auto [words, count, stride] = get_span();
  const SourceBit explained(path_index, false);
  const SourceBit background(path_index, true);
  Writer same_writer(same_branch, 2 * count, stride);
  Writer other_writer(other_branch, count, stride);
  for (const uint64_t* subcube = words; subcube < words + count * stride; subcube += stride) {
    const ChunkMask rows = get_row_mask(subcube);
    const ChunkMask dependent = rows & diverging & explained.mask_if_clear(subcube);
    const ChunkMask unfixed = dependent & background.mask_if_clear(subcube);
    same_writer.append(subcube, rows & ~dependent);
    same_writer.append(subcube, unfixed, explained);
    other_writer.append(subcube, dependent, background);
  }
  same_writer.finish();
  other_writer.finish();
}

void SubcubeList::split_on_pair(std::array<uint32_t, 2> path_indices,
                                const DivergenceMasks& diverging, SubcubeList& same_branch,
                                SubcubeList& other_branch) const {
  const auto [words, count, stride] = get_span();
  const std::array first{SourceBit(path_indices[0], false), SourceBit(path_indices[0], true)};
  const std::array second{SourceBit(path_indices[1], false), SourceBit(path_indices[1], true)};
  Writer same_writer(same_branch, 5 * count, stride);
  Writer other_writer(other_branch, 4 * count, stride);
  for (const uint64_t* subcube = words; subcube < words + count * stride; subcube += stride) {
    const ChunkMask rows = get_row_mask(subcube);
    std::array<ChunkMask, 4> is_allowed;  // indexed like `diverging`
    ChunkMask can_follow = 0;
    ChunkMask can_diverge = 0;
#pragma GCC unroll 4
    for (size_t sources = 0; sources < 4; ++sources) {
      is_allowed[sources] = first[1 - sources % 2].mask_if_clear(subcube) &
                            second[1 - sources / 2].mask_if_clear(subcube);
      can_follow |= is_allowed[sources] & ~diverging[sources];
      can_diverge |= is_allowed[sources] & diverging[sources];
    }
    same_writer.append(subcube, rows & ~can_diverge);
    other_writer.append(subcube, rows & ~can_follow);
    const ChunkMask dependent = rows & can_follow & can_diverge;
    if (dependent == 0) continue;
    same_writer.append(subcube, dependent & is_allowed[0], first[0], second[0]);
#pragma GCC unroll 3
    for (size_t sources = 1; sources < 4; ++sources) {
      const ChunkMask allowed = dependent & is_allowed[sources];
      const SourceBit first_bit = first[sources % 2];
      const SourceBit second_bit = second[sources / 2];
      same_writer.append(subcube, allowed & ~diverging[sources], first_bit, second_bit);
      other_writer.append(subcube, allowed & diverging[sources], first_bit, second_bit);
    }
  }
  same_writer.finish();
  other_writer.finish();
}

}  // namespace gbdt
