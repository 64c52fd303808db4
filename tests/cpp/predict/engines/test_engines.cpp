// Compares each engine with a scalar tree traversal on seeded random ensembles.
#include <doctest/doctest.h>

#include <cmath>

#include "predict/row_predictor.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

// By column; 0 for a numeric column. The counts select each representation of a category set.
constexpr std::array<size_t, 6> kCategoryCounts = {0, 0, 0, 9, 52, 300};
constexpr size_t kRowCount = kBlockRows + 37;

struct EnsembleSpec {
  size_t tree_count = 0;
  size_t max_split_count = 0;
  size_t column_count = kCategoryCounts.size();  // splits test only this many leading columns
  size_t threshold_count = 20;                   // per numeric column
  uint32_t output_count = 1;
  bool has_vector_leaves = false;
  double divisor = 1;
};

constexpr auto kEnsembleSpecs = std::to_array<EnsembleSpec>({
    {.tree_count = 1, .max_split_count = 0},
    {.tree_count = 140, .max_split_count = 7, .column_count = 4, .output_count = 3},
    {.tree_count = 8, .max_split_count = 40, .divisor = 8},
    {.tree_count = 5, .max_split_count = 30, .output_count = 3, .has_vector_leaves = true},
    // More thresholds than one byte can index, in trees below and above the SplitSequence limit.
    {.tree_count = 20, .max_split_count = 200, .column_count = 2, .threshold_count = 2000},
    {.tree_count = 4, .max_split_count = 1500, .threshold_count = 2000},
});

// Thresholds and inputs are sampled from the same grid, so that some inputs equal a threshold.
double sample_grid_value(uint64_t seed, const EnsembleSpec& spec) {
  const auto threshold_count = static_cast<double>(spec.threshold_count);
  return static_cast<double>(sample_integer(seed, 0, spec.threshold_count)) / threshold_count - 0.5;
}

CategoryBitset sample_category_set(uint64_t seed, size_t category_count) {
  CategoryBitset bitset(ceil_div(category_count, 8));
  for (size_t category = 0; category < category_count; ++category)
    bitset[category / 8] |= sample_integer(seed, category, 2) << (category % 8);
  return bitset;
}

// Splits a random leaf `split_count` times. The result has no leaf values.
Tree sample_tree_structure(uint64_t seed, size_t split_count, const EnsembleSpec& spec) {
  Tree tree;
  tree.splits.resize(split_count);
  ChildIndex root = encode_leaf(0);
  std::vector<ChildIndex*> leaf_references = {&root};  // by leaf
  for (size_t split_index = 0; split_index < split_count; ++split_index) {
    const uint64_t split_seed = derive_seed(seed, split_index);
    const size_t leaf = sample_integer(split_seed, 0, leaf_references.size());
    Tree::Split& split = tree.splits[split_index];
    split = {.slot = static_cast<SlotIndex>(sample_integer(split_seed, 1, spec.column_count)),
             .left = encode_leaf(leaf),
             .right = encode_leaf(leaf_references.size()),
             .missing_left = sample_integer(split_seed, 2, 2) == 1};
    if (const size_t category_count = kCategoryCounts[split.slot]; category_count > 0) {
      split.category_set_index = static_cast<int32_t>(tree.category_sets.size());
      tree.category_sets.push_back(sample_category_set(derive_seed(split_seed, 3), category_count));
    } else {
      split.threshold = sample_grid_value(derive_seed(split_seed, 3), spec);
    }
    *leaf_references[leaf] = static_cast<ChildIndex>(split_index);
    leaf_references[leaf] = &split.left;
    leaf_references.push_back(&split.right);
  }
  return tree;
}

Model sample_model(uint64_t seed, const EnsembleSpec& spec) {
  EnsembleNode ensemble{.base_scores = sample_uniform_values(seed, spec.output_count),
                        .trees = {},
                        .divisor = spec.divisor};
  for (size_t tree_index = 0; tree_index < spec.tree_count; ++tree_index) {
    const uint64_t tree_seed = derive_seed(seed, tree_index);
    const size_t split_count =
        tree_index == 0 ? spec.max_split_count : sample_integer(tree_seed, 0, spec.max_split_count);
    Tree tree = sample_tree_structure(derive_seed(tree_seed, 1), split_count, spec);
    tree.output_count = spec.has_vector_leaves ? spec.output_count : 1;
    tree.first_output = spec.has_vector_leaves ? 0 : tree_index % spec.output_count;
    tree.covers.assign(tree.leaf_count(), 1);
    tree.values = sample_uniform_values(derive_seed(tree_seed, 2),
                                        tree.leaf_count() * tree.output_count, -1, 1);
    ensemble.trees.push_back(std::move(tree));
  }
  Model model;
  for (const size_t category_count : kCategoryCounts) {
    ColumnSchema& column = model.schema.columns.emplace_back();
    column.is_categorical = category_count > 0;
    for (size_t category = 0; category < category_count; ++category)
      column.categories.push_back(make_category(category));
  }
  model.add_output_nodes(std::move(ensemble), LinkKind::identity);
  validate_model(model);
  return model;
}

// Each category equals its id. The id `category_count` denotes an unknown category.
double sample_input_value(uint64_t seed, size_t category_count, const EnsembleSpec& spec) {
  constexpr auto kSpecialValues = std::to_array<double>({-INFINITY, INFINITY, -0.0});
  if (sample_uniform(seed, 1) < 0.15) return NAN;
  if (category_count > 0) return static_cast<double>(sample_integer(seed, 0, category_count + 1));
  const size_t index = sample_integer(seed, 2, 10 * kSpecialValues.size());
  return index < kSpecialValues.size() ? kSpecialValues[index] : sample_grid_value(seed, spec);
}

std::vector<std::vector<double>> sample_columns(uint64_t seed, const EnsembleSpec& spec) {
  std::vector<std::vector<double>> columns(kCategoryCounts.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    for (size_t row = 0; row < kRowCount; ++row) {
      columns[column].push_back(sample_input_value(derive_seed(seed, column * kRowCount + row),
                                                   kCategoryCounts[column], spec));
    }
  }
  return columns;
}

size_t traverse_tree(const Tree& tree, const std::vector<std::vector<double>>& columns,
                     size_t row) {
  ChildIndex node = tree.root();
  while (!is_leaf(node)) {
    const Tree::Split& split = tree.splits[node];
    const double value = columns[split.slot][row];
    bool is_left = value <= split.threshold;
    if (std::isnan(value)) {
      is_left = split.missing_left;
    } else if (split.category_set_index >= 0) {
      is_left = contains_category(tree.category_sets[split.category_set_index],
                                  static_cast<size_t>(value));
    }
    node = is_left ? split.left : split.right;
  }
  return decode_leaf(node);
}

// Both members are row-major.
struct EnsembleOutputs {
  std::vector<int32_t> leaves;
  std::vector<double> scores;
};

EnsembleOutputs traverse_ensemble(const EnsembleNode& ensemble,
                                  const std::vector<std::vector<double>>& columns) {
  EnsembleOutputs outputs;
  for (size_t row = 0; row < kRowCount; ++row) {
    std::vector<double> sums = ensemble.base_scores;
    for (const Tree& tree : ensemble.trees) {
      const size_t leaf = traverse_tree(tree, columns, row);
      outputs.leaves.push_back(static_cast<int32_t>(leaf));
      for (size_t output = 0; output < tree.output_count; ++output)
        sums[tree.first_output + output] += tree.values[leaf * tree.output_count + output];
    }
    for (const double sum : sums) outputs.scores.push_back(sum / ensemble.divisor);
  }
  return outputs;
}

EnsembleOutputs predict_table(const Predictor& predictor, const TableView& table) {
  ThreadPool pool(1);
  EnsembleOutputs outputs;
  outputs.leaves.resize(kRowCount * predictor.tree_count());
  outputs.scores.resize(kRowCount * predictor.get_output_count(OutputKind::predictions));
  predictor.find_leaves(table, pool, outputs.leaves.data());
  predictor.predict(table, {}, pool, outputs.scores.data());
  return outputs;
}

std::vector<double> predict_single_rows(const Predictor& predictor,
                                        const std::vector<std::vector<double>>& columns) {
  RowPredictor row_predictor(predictor);
  std::vector<double> scores;
  for (size_t row = 0; row < kRowCount; ++row) {
    for (size_t column = 0; column < columns.size(); ++column)
      row_predictor.set_value(column, columns[column][row]);
    for (const double score : row_predictor.predict(OutputKind::predictions))
      scores.push_back(score);
  }
  return scores;
}

bool is_row_engine(EngineKind kind) {
  return kind == EngineKind::integer_key || kind == EngineKind::simd_row;
}

TEST_CASE("Every compatible engine equals a scalar tree traversal") {
  for (size_t spec_index = 0; spec_index < kEnsembleSpecs.size(); ++spec_index) {
    CAPTURE(spec_index);
    const Model model = sample_model(spec_index, kEnsembleSpecs[spec_index]);
    const auto columns = sample_columns(100 + spec_index, kEnsembleSpecs[spec_index]);
    const auto& ensemble = std::get<EnsembleNode>(model.nodes[0]);
    const EnsembleOutputs expected = traverse_ensemble(ensemble, columns);
    const InferenceCostModel cost_model(ensemble, model.column_count());
    for (size_t kind_index = 0; kind_index < kEngineKindCount; ++kind_index) {
      CAPTURE(kind_index);
      const auto kind = static_cast<EngineKind>(kind_index);
      if (!is_engine_compatible(kind, {ensemble, model.slot_count(), cost_model})) {
        CHECK(kind == EngineKind::simd_row);
        CHECK_THROWS_AS(Predictor(model, kind), InputError);
        continue;
      }
      const Predictor predictor(model, kind);
      if (kind != EngineKind::simd_row) {
        const EnsembleOutputs actual = predict_table(predictor, view_as_table(columns));
        CHECK(actual.leaves == expected.leaves);
        CHECK(actual.scores == expected.scores);
      }
      if (is_row_engine(kind)) CHECK(predict_single_rows(predictor, columns) == expected.scores);
      std::vector<EngineKind> expected_compiled_kinds;
      if (kind != EngineKind::reference) expected_compiled_kinds.push_back(kind);
      CHECK(predictor.engine_caches()[0].get_compiled_engines() == expected_compiled_kinds);
    }
  }
}

TEST_CASE("select_engine returns a compatible engine, regardless of earlier calls") {
  for (size_t spec_index = 0; spec_index < kEnsembleSpecs.size(); ++spec_index) {
    CAPTURE(spec_index);
    const Predictor predictor(sample_model(spec_index, kEnsembleSpecs[spec_index]));
    const EngineCache& cache = predictor.engine_caches()[0];
    const EnsembleAnalysis reused_analysis = cache.make_analysis();
    for (const InputKind input_kind :
         {InputKind::dense_table, InputKind::single_row, InputKind::sparse_table}) {
      CAPTURE(input_kind);
      const InputType input_type{.kind = input_kind};
      for (const size_t row_count : {size_t{1}, size_t{1000}, kUnboundedRowCount}) {
        CAPTURE(row_count);
        const EngineKind kind = select_engine(cache.make_analysis(), input_type, row_count);
        CHECK(select_engine(reused_analysis, input_type, row_count) == kind);
        CHECK(is_engine_compatible(kind, reused_analysis));
        if (input_kind == InputKind::single_row) {
          CHECK(is_row_engine(kind));
        } else {
          CHECK(kind != EngineKind::simd_row);
        }
        CHECK(prefers_reference_engine(cache.cost_model(), input_type, row_count) ==
              (kind == EngineKind::reference));
      }
    }
    CHECK(cache.get_compiled_engines().empty());
  }
}

}  // namespace
}  // namespace gbdt::testing
