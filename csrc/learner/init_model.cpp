#include "learner/init_model.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "explain/column_distribution.hpp"
#include "features/warm_start.hpp"
#include "learner/init_constraints.hpp"

namespace gbdt {
namespace {

// The metadata entries that restrict the input of an imported model.
constexpr std::string_view kLibraryKey = "imported_from";
constexpr std::string_view kCodeColumnsKey = "code_columns";

EnsembleNode& get_only_ensemble(Model& model) {
  return std::get<EnsembleNode>(*std::ranges::find_if(
      model.nodes, [](const Node& node) { return std::holds_alternative<EnsembleNode>(node); }));
}

void remove_divisor(EnsembleNode& ensemble) {
  for (double& score : ensemble.base_scores) score /= ensemble.divisor;
  for (Tree& tree : ensemble.trees) {
    for (double& value : tree.values) value /= ensemble.divisor;
  }
  ensemble.divisor = 1;
}

// Converts the gains from a sum over the folds to their mean. Otherwise the feature importances
// would count each gain of `model` `fold_count` times as much as an equal gain of a new tree.
void average_gains(Model& model, double fold_count) {
  for (Tree& tree : get_only_ensemble(model).trees) {
    for (Tree::Split& split : tree.splits) split.gain /= fold_count;
  }
  for (Node& node : model.nodes) {
    if (auto* linear = std::get_if<LinearNode>(&node)) {
      for (double& gain : linear->gains) gain /= fold_count;
    }
  }
}

void check_column_kinds(const Schema& schema, const BoostingParameters& parameters) {
  Schema requested_schema = schema;
  apply_column_type_parameters(requested_schema, parameters);
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    if (requested_schema.is_categorical(column) == schema.is_categorical(column)) continue;
    throw_input_error(ErrorArgument{"categorical_features"}, " has ",
                      schema.make_error_column(column), ", which is numeric in init_model");
  }
}

// Returns the categories of `model` and of `input`, for each column that only splits read.
std::map<ColumnIndex, std::set<Category>> collect_all_categories(const Model& model,
                                                                 const TrainingInput& input,
                                                                 ThreadPool& pool) {
  std::map<ColumnIndex, std::set<Category>> categories;
  for (ColumnIndex column = 0; column < model.column_count(); ++column) {
    const std::vector<Category>& known = model.schema.columns[column].categories;
    if (model.schema.is_categorical(column)) categories[column] = {known.begin(), known.end()};
  }
  for (const Node& node : model.nodes) {
    for (const SlotIndex slot : get_input_slots(node)) categories.erase(slot);
  }
  if (categories.empty()) return categories;
  const RowSubset rows = find_positive_weight_rows(input);
  size_t first_row = 0;
  const auto add_batch = [&](const InputTable& batch) {
    const RowSubset batch_rows = slice_subset(rows, {first_row, first_row + batch.row_count});
    first_row += batch.row_count;
    apply_schema(model.schema, batch, pool, batch_rows);  // rejects values of another type
    Schema batch_schema = model.schema;
    infer_schema_and_encode(batch_schema, batch, batch_rows, pool);
    for (auto& [column, values] : categories) {
      const std::vector<Category>& batch_values = batch_schema.columns[column].categories;
      values.insert(batch_values.begin(), batch_values.end());
    }
  };
  input.batches ? input.batches(add_batch) : add_batch(input.table);
  return categories;
}

// An imported model lists only the categories that its splits name, so new trees could not separate
// the others. This adds them. In the existing splits they keep the direction of unseen categories.
void add_input_categories(Model& model, const TrainingInput& input, ThreadPool& pool) {
  for (const auto& [column, categories] : collect_all_categories(model, input, pool)) {
    std::vector<Category>& schema_categories = model.schema.columns[column].categories;
    std::vector<size_t> old_ids;  // by new id
    size_t next_id = 0;
    for (const Category& category : categories) {
      const bool is_known =
          next_id < schema_categories.size() && schema_categories[next_id] == category;
      old_ids.push_back(is_known ? next_id++ : schema_categories.size());
    }
    old_ids.push_back(schema_categories.size());
    schema_categories.assign(categories.begin(), categories.end());
    for (Tree& tree : get_only_ensemble(model).trees) {
      const std::vector<CategoryBitset> old_sets = tree.category_sets;
      for (const Tree::Split& split : tree.splits) {
        if (split.slot != column || split.category_set_index < 0) continue;
        CategoryBitset& bitset = tree.category_sets[split.category_set_index];
        bitset.assign(ceil_div(old_ids.size(), size_t{8}), 0);
        for (size_t id = 0; id < old_ids.size(); ++id) {
          if (contains_category(old_sets[split.category_set_index], old_ids[id]))
            bitset[id / 8] |= 1U << (id % 8);
        }
      }
    }
  }
}

}  // namespace

Model prepare_init_model(const Model& init_model, const TrainingInput& input,
                         const BoostingParameters& parameters, ThreadPool& pool) {
  if (get_init_ensemble(&init_model) == nullptr) {
    throw_input_error(ErrorArgument{"init_model"},
                      " must be a gradient boosting model, not a stack or another ensemble");
  }
  check_column_kinds(init_model.schema, parameters);
  check_init_constraints(init_model, make_column_constraints(init_model.schema, parameters));
  Model model = init_model;
  if (std::ranges::count(model.metadata, kLibraryKey, &MetadataEntry::name) > 0) {
    add_input_categories(model, input, pool);
  } else {  // only an imported model's divisor includes constant factors
    average_gains(model, get_only_ensemble(model).divisor);
  }
  remove_divisor(get_only_ensemble(model));
  return model;
}

void inherit_vector_leaves(const Model* init_model, BoostingParameters& parameters) {
  if (const EnsembleNode* ensemble = get_init_ensemble(init_model);
      ensemble != nullptr && !ensemble->trees.empty() && !parameters.vector_leaves)
    parameters.vector_leaves = ensemble->trees[0].output_count > 1;
}

void shift_learning_rate_schedule(const Model* init_model, BoostingParameters& parameters) {
  const EnsembleNode* ensemble = get_init_ensemble(init_model);
  std::vector<double>& schedule = parameters.learning_rate_schedule;
  if (schedule.empty() || ensemble == nullptr || ensemble->trees.empty()) return;
  const size_t trees_per_round = ensemble->output_count() / ensemble->trees[0].output_count;
  schedule.insert(schedule.begin(), ensemble->trees.size() / trees_per_round,
                  parameters.get_learning_rate());
}

void inherit_input_conventions(const Model& init_model, Model& model) {
  std::ranges::copy_if(init_model.metadata, std::back_inserter(model.metadata),
                       [](const MetadataEntry& entry) {
                         return entry.name == kLibraryKey || entry.name == kCodeColumnsKey ||
                                entry.name.starts_with(kDistributionKeyPrefix);
                       });
  model.schema.absent_is_missing = init_model.schema.absent_is_missing;
}

}  // namespace gbdt
