#include "duplicates/text_copies.hpp"

#include <bit>

#include "data/dictionary_encoder.hpp"

namespace gbdt {
namespace {

constexpr size_t kMinSentenceTokenCount = 5;  // shorter strings repeat as categories do
constexpr double kMinCopyFraction = 0.01;
constexpr double kMaxCopyMismatchRatio = 0.1;  // relative to the mismatch rate of arbitrary rows

// Returns a hash for each row of all workers, or 0 for a string that is not a sentence.
AlignedBuffer<uint64_t> hash_sentences(const TextColumn& text, const RowDistribution& distribution,
                                       ThreadPool& pool) {
  return distribution.allgather_columns<uint64_t>(
      1, [&](size_t, IndexRange rows, uint64_t* hashes) {
        for (size_t row = rows.begin; row < rows.end; ++row, ++hashes) {
          poll_cancellation(pool, row);
          const std::span<const uint32_t> ngrams = text.get_ngrams(row);
          if (count_tokens(ngrams) < kMinSentenceTokenCount) continue;
          for (const uint32_t ngram : ngrams) *hashes = derive_seed(*hashes, ngram);
        }
      });
}

AlignedBuffer<uint64_t> hash_labels(const LabelInfo& label_info) {
  return label_info.row_distribution.allgather_columns<uint64_t>(
      1, [&](size_t, IndexRange rows, uint64_t* hashes) {
        for (size_t row = rows.begin; row < rows.end; ++row, ++hashes) {
          for (const Column& labels : label_info.labels)
            *hashes = derive_seed(*hashes, std::bit_cast<uint64_t>(labels[row] + 0.0));
        }
      });
}

}  // namespace

RowGroups find_text_copies(const BinnedDataset& dataset, const LabelInfo& label_info,
                           ThreadPool& pool) {
  if (dataset.text_columns.empty()) return {};
  const size_t row_count = label_info.row_distribution.global_row_count();
  const AlignedBuffer<uint64_t> labels = hash_labels(label_info);
  for (const TextColumn& text : dataset.text_columns) {
    const AlignedBuffer<uint64_t> sentences =
        hash_sentences(text, label_info.row_distribution, pool);
    DictionaryEncoder<uint64_t> encoder;
    std::vector<RowIndex> first_rows;  // by distinct sentence
    std::vector<RowIndex> roots(row_count);
    double copy_count = 0;
    double copy_mismatch_count = 0;
    double arbitrary_mismatch_count = 0;
    for (RowIndex row = 0; row < row_count; ++row) {
      poll_cancellation(pool, row);
      const auto index = static_cast<size_t>(encoder(sentences[row]));
      if (index == first_rows.size()) first_rows.push_back(row);
      roots[row] = sentences[row] == 0 ? row : first_rows[index];
      if (roots[row] == row) continue;
      ++copy_count;
      copy_mismatch_count += labels[row] != labels[roots[row]] ? 1 : 0;
      arbitrary_mismatch_count += labels[row] != labels[sample_integer(0, row, row_count)] ? 1 : 0;
    }
    if (copy_count >= kMinCopyFraction * static_cast<double>(row_count) &&
        copy_mismatch_count < kMaxCopyMismatchRatio * arbitrary_mismatch_count)
      return RowGroups::make_inferred(roots, label_info.row_distribution);
  }
  return {};
}

}  // namespace gbdt
