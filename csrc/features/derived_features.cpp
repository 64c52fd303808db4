#include "features/derived_features.hpp"

#include <algorithm>

#include "binning/bin_thresholds.hpp"
#include "predict/nodes.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

constexpr size_t kThresholdSampleRowCount = 16'384;
// Nodes are evaluated and binned in batches of about this many values, to bound memory use.
constexpr size_t kMaxBatchValueCount = size_t{32} << 20;

// Each node must have one numeric output. The bin thresholds are computed from subsets[0].
void add_numeric_nodes(std::span<const Node> all_nodes, size_t max_bins,
                       std::span<BinnedSubset* const> subsets, ThreadPool& pool) {
  if (all_nodes.empty()) return;
  const BinnedSubset& training = *subsets[0];
  const size_t first_slot = training.raw_table.column_count() + training.derived_nodes.size();
  const size_t batch_size =
      std::max<size_t>(kMaxBatchValueCount / (training.raw_table.row_count + 1), 1);
  const TableView sample = allgather_row_sample(
      training.raw_table, training.label_info.row_distribution, kThresholdSampleRowCount);
  for (size_t begin = 0; begin < all_nodes.size(); begin += batch_size) {
    const auto nodes = all_nodes.subspan(begin, std::min(batch_size, all_nodes.size() - begin));
    const size_t bin_limit = std::min(training.dataset.max_bins, max_bins);
    std::vector<Feature> features = make_numeric_features(evaluate_nodes(nodes, sample, pool),
                                                          RowDistribution(sample.row_count),
                                                          first_slot + begin, bin_limit, pool);
    // Column subsampling selects a single-input feature together with its input column. A split
    // search that had a timestamp without its date parts would fit a cycle piecewise, and
    // extrapolate the last piece.
    for (Feature& feature : features) {
      const std::vector<SlotIndex> inputs = get_input_slots(all_nodes[feature.slot - first_slot]);
      if (inputs.size() == 1) feature.column = inputs[0];
    }
    for (BinnedSubset* subset : subsets) {
      subset->dataset.matrix.append_features(evaluate_nodes(nodes, subset->raw_table, pool),
                                             first_slot + begin, features, pool);
      subset->derived_nodes.insert(subset->derived_nodes.end(), nodes.begin(), nodes.end());
    }
  }
}

void sort_and_deduplicate(std::vector<double>& keys) {
  std::ranges::sort(keys);
  keys = {keys.begin(), std::unique(keys.begin(), keys.end())};
}

CategoryCombinationNode make_combination_node(const std::vector<ColumnIndex>& columns,
                                              const BinnedSubset& subset) {
  CategoryCombinationNode combination{columns, {}, {}};
  for (const ColumnIndex column : columns)
    combination.radices.push_back(subset.dataset.schema->columns[column].categories.size() + 2);
  SlotBuffer slots(subset.raw_table, 0);
  combination.keys.resize(subset.raw_table.row_count);
  for_each_block({0, subset.raw_table.row_count}, [&](IndexRange block) {
    slots.select_block(block);
    compute_combination_keys(combination, slots, &combination.keys[block.begin]);
  });
  sort_and_deduplicate(combination.keys);
  Communicator& communicator = subset.label_info.row_distribution.communicator();
  if (communicator.is_distributed()) {
    MessageWriter writer;
    writer.write(combination.keys);
    communicator.allgather(writer, [&](MessageReader& reader) {
      std::ranges::copy(reader.read<std::vector<double>>(), std::back_inserter(combination.keys));
      sort_and_deduplicate(combination.keys);
    });
  }
  return combination;
}

void add_category_pairs(std::span<const std::vector<ColumnIndex>> pairs,
                        std::span<BinnedSubset* const> subsets, ThreadPool& pool) {
  std::vector<Node> combinations(pairs.size());
  subsets[0]->label_info.row_distribution.run_collective_tasks(
      pool, combinations.size(),
      [&](size_t pair) { combinations[pair] = make_combination_node(pairs[pair], *subsets[0]); });
  for (BinnedSubset* subset : subsets) {
    for (const Node& combination : combinations) {
      const TableView category_ids = evaluate_nodes({&combination, 1}, subset->raw_table, pool);
      subset->dataset.add_high_cardinality_column(
          subset->raw_table.column_count() + subset->derived_nodes.size(),
          std::get<CategoryCombinationNode>(combination).keys.size(), category_ids.columns[0]);
      subset->derived_nodes.push_back(combination);
    }
  }
}

}  // namespace

std::vector<uint8_t> DerivedFeatures::get_input_mask(size_t column_count) const {
  std::vector<uint8_t> mask(column_count);
  for (const DatePartNode& date_part : date_parts) mask[date_part.column] = 1;
  for (const CategoryLookupNode& lookup : numeric_string_lookups) mask[lookup.column] = 1;
  for (const ArithmeticNode& cross : crosses) mask[cross.left] = mask[cross.right] = 1;
  for (const ArithmeticNode& rotation : rotations) mask[rotation.left] = mask[rotation.right] = 1;
  for (const std::vector<ColumnIndex>& pair : category_pairs) {
    for (const ColumnIndex column : pair) mask[column] = 1;
  }
  for (const ColumnIndex column : linear_columns) mask[column] = 1;
  return mask;
}

std::vector<Feature> make_numeric_features(const TableView& values,
                                           const RowDistribution& row_distribution,
                                           size_t first_slot, size_t max_bins, ThreadPool& pool) {
  const std::vector<BinThresholds> bin_thresholds =
      find_bin_thresholds(values, row_distribution, max_bins, pool);
  std::vector<Feature> features;
  for (size_t c = 0; c < bin_thresholds.size(); ++c) {
    if (!bin_thresholds[c].is_constant)
      append_features(bin_thresholds[c].thresholds, first_slot + c, first_slot + c, features);
  }
  return features;
}

TableView evaluate_nodes(std::span<const Node> nodes, const TableView& table, ThreadPool& pool) {
  size_t output_count = 0;
  for (const Node& node : nodes) output_count += get_output_count(node);
  require_memory(8.0 * static_cast<double>(output_count * table.row_count),
                 "computing derived features");
  TableView derived{table.row_count, {}};
  const size_t stride = table.row_count + 8;
  double* values = keep_alive(derived.owners, AlignedBuffer<double>(output_count * stride)).data();
  for (size_t k = 0; k < output_count; ++k)
    derived.columns.push_back(Column::from_values(values + k * stride));
  pool.parallel_for_blocks(table.row_count, [&](IndexRange block) {
    SlotBuffer slots(table, 0);
    slots.select_block(block);
    double* destination = values + block.begin;
    for (const Node& node : nodes) {
      AlignedBuffer<double> node_outputs(get_output_count(node) * slots.stride());
      evaluate_node(node, slots, node_outputs.data());
      for (size_t k = 0; k < get_output_count(node); ++k, destination += stride)
        std::copy_n(&node_outputs[k * slots.stride()], block.size(), destination);
    }
  });
  return derived;
}

void add_derived_features(const DerivedFeatures& derived, BinnedSubset& training,
                          std::span<BinnedSubset* const> eval_subsets, ThreadPool& pool) {
  std::vector<BinnedSubset*> subsets{&training};
  subsets.insert(subsets.end(), eval_subsets.begin(), eval_subsets.end());
  std::vector<Node> single_column_nodes(derived.date_parts.begin(), derived.date_parts.end());
  std::ranges::copy(derived.numeric_string_lookups, std::back_inserter(single_column_nodes));
  add_numeric_nodes(single_column_nodes, training.dataset.max_bins, subsets, pool);
  add_numeric_nodes(std::vector<Node>(derived.crosses.begin(), derived.crosses.end()),
                    kMaxCrossBinCount, subsets, pool);
  add_category_pairs(derived.category_pairs, subsets, pool);
  for (const ColumnIndex column : derived.linear_columns) {
    const ColumnSchema& column_schema = training.dataset.schema->columns[column];
    if (!column_schema.is_categorical || column_schema.categories.size() > kMaxSetSplitCategories)
      continue;
    for (BinnedSubset* subset : subsets)
      subset->dataset.add_high_cardinality_column(column, column_schema.categories.size(),
                                                  subset->raw_table.columns[column]);
  }
  training.linear_columns = derived.linear_columns;
}

void add_rotations(std::span<const ArithmeticNode> rotations, size_t fold_index,
                   BinnedSubset& training, ThreadPool& pool) {
  if (rotations.empty()) return;
  const std::vector<Node> nodes(rotations.begin(), rotations.end());
  const size_t begin = fold_index * kRotationsPerFold % nodes.size();
  const auto append_node = std::back_inserter(training.derived_nodes);
  std::ranges::copy(std::span(nodes).first(begin), append_node);
  add_numeric_nodes(std::span(nodes).subspan(begin, kRotationsPerFold), kMaxRotationBinCount,
                    std::array{&training}, pool);
  std::ranges::copy(std::span(nodes).subspan(begin + kRotationsPerFold), append_node);
}

void append_rotation_features(const BinnedSubset& training, const TableView& raw_table,
                              BinnedMatrix& matrix, ThreadPool& pool) {
  const std::span<const Feature> features =
      std::span(training.dataset.matrix.features()).subspan(matrix.features().size());
  if (features.empty()) return;
  const size_t first_slot = features.front().slot;
  const std::span<const Node> nodes =
      std::span(training.derived_nodes)
          .subspan(first_slot - raw_table.column_count(), features.back().slot + 1 - first_slot);
  matrix.append_features(evaluate_nodes(nodes, raw_table, pool), first_slot, features, pool);
}

}  // namespace gbdt
