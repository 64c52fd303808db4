#include "params/feature_constraints.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/error.hpp"
#include "runtime/types.hpp"

namespace gbdt {
namespace {

// Resolves the column names and indices in the value of one parameter.
class ColumnResolver {
 public:
  ColumnResolver(const Schema& schema, std::string_view parameter_name)
      : schema_(schema), parameter_name_(parameter_name) {
    if (!schema.has_column_names) return;
    for (ColumnIndex column = 0; column < schema.columns.size(); ++column)
      indices_by_name_[schema.columns[column].name] = column;
  }

  ColumnIndex find_column(const ScalarValue& name_or_index) const {
    if (const auto* name = std::get_if<std::string>(&name_or_index)) {
      if (const auto match = indices_by_name_.find(*name); match != indices_by_name_.end())
        return match->second;
      throw_input_error(
          ErrorArgument{parameter_name_}, " names the column ", format_value(name_or_index),
          schema_.has_column_names ? ", which X does not have"
                                   : ", but X has no column names: pass column indices");
    }
    const auto* index = std::get_if<int64_t>(&name_or_index);
    if (index == nullptr || *index < 0 || *index >= std::ssize(schema_.columns)) {
      throw_input_error(ErrorArgument{parameter_name_}, " has ", format_value(name_or_index),
                        ", which is neither a column name nor an index from 0 to ",
                        schema_.columns.size() - 1);
    }
    return *index;
  }

  void require_entry_per_column(size_t entry_count) const {
    if (entry_count != schema_.columns.size()) {
      throw_input_error(ErrorArgument{parameter_name_}, " has ", entry_count,
                        " entries, but X has ", schema_.columns.size(), " columns");
    }
  }

 private:
  const Schema& schema_;
  std::string_view parameter_name_;
  std::unordered_map<std::string_view, ColumnIndex> indices_by_name_;
};

std::vector<std::vector<ColumnIndex>> parse_interaction_groups(const Schema& schema,
                                                               const ParameterValue& value) {
  if (value == ParameterValue()) return {};
  std::vector<std::vector<ColumnIndex>> groups;
  if (value == ParameterValue(std::string("no_interactions"))) {
    for (ColumnIndex column = 0; column < schema.columns.size(); ++column)
      groups.push_back({column});
    return groups;
  }
  const auto* list = std::get_if<ListValue>(&value);
  if (list == nullptr || (!list->is_nested && !list->items.empty())) {
    throw_input_error(ErrorArgument{"interaction_cst"},
                      " must be a list of lists of columns, or 'no_interactions'");
  }
  const ColumnResolver resolver(schema, "interaction_cst");
  std::vector<bool> is_listed(schema.columns.size());
  for (const std::vector<ScalarValue>& item : list->items) {
    std::vector<ColumnIndex>& group = groups.emplace_back();
    for (const ScalarValue& name_or_index : item) {
      const ColumnIndex column = resolver.find_column(name_or_index);
      group.push_back(column);
      is_listed[column] = true;
    }
  }
  std::vector<ColumnIndex>& unlisted_group = groups.emplace_back();
  for (ColumnIndex column = 0; column < is_listed.size(); ++column) {
    if (!is_listed[column]) unlisted_group.push_back(column);
  }
  return groups;
}

// Returns, for each column, whether `value` selects it by name, index or boolean mask.
std::vector<bool> parse_column_selection(const Schema& schema, const ParameterValue& value,
                                         std::string_view parameter_name) {
  const std::vector<ScalarValue> entries = get_scalar_values(value, parameter_name);
  const ColumnResolver resolver(schema, parameter_name);
  const bool is_mask =
      !entries.empty() && std::ranges::all_of(entries, [](const ScalarValue& entry) {
        return std::holds_alternative<bool>(entry);
      });
  if (is_mask) resolver.require_entry_per_column(entries.size());
  std::vector<bool> is_selected(schema.columns.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    if (is_mask) {
      is_selected[i] = std::get<bool>(entries[i]);
    } else {
      is_selected[resolver.find_column(entries[i])] = true;
    }
  }
  return is_selected;
}

void mark_text_columns(Schema& schema, const std::vector<bool>& is_text) {
  for (size_t column = 0; column < is_text.size(); ++column) {
    ColumnSchema& column_schema = schema.columns[column];
    if (column_schema.inference != KindInference::none) {
      column_schema.is_text = is_text[column];
      column_schema.is_categorical &= !column_schema.is_text;
      column_schema.inference =
          column_schema.is_text ? KindInference::none : KindInference::without_text;
    } else if (column_schema.is_text != is_text[column]) {
      throw_input_error(ErrorArgument{"text_features"}, " ",
                        column_schema.is_text ? "omits " : "has ", schema.make_error_column(column),
                        ", but the Dataset was built with it ",
                        column_schema.is_text ? "as" : "not as", " text");
    }
  }
}

// Returns nullopt unless `value` is 1, -1 or 0, as an integer or a float.
std::optional<int8_t> parse_direction(const ScalarValue& value) {
  for (const int direction : {-1, 0, 1}) {
    if (value == ScalarValue(int64_t{direction}) || value == ScalarValue(1.0 * direction))
      return static_cast<int8_t>(direction);
  }
  return std::nullopt;
}

}  // namespace

void apply_column_type_parameters(Schema& schema, const SharedParameters& parameters) {
  const ParameterValue automatic = std::string("auto");
  const bool has_text_list = parameters.text_features != automatic;
  if (has_text_list) {
    mark_text_columns(schema,
                      parse_column_selection(schema, parameters.text_features, "text_features"));
  }
  const ParameterValue& selection = parameters.categorical_features;
  if (selection == automatic || selection == ParameterValue(std::string("from_dtype"))) return;
  const std::vector<bool> is_categorical =
      parse_column_selection(schema, selection, "categorical_features");
  for (size_t column = 0; column < is_categorical.size(); ++column) {
    if (!is_categorical[column]) continue;
    ColumnSchema& column_schema = schema.columns[column];
    if (column_schema.is_text) {
      throw_input_error(
          ErrorArgument{"categorical_features"}, " has ", schema.make_error_column(column),
          ", but ",
          has_text_list ? "so does text_features" : "the Dataset was built with it as text");
    }
    column_schema.is_categorical = true;
    column_schema.inference = KindInference::none;
  }
}

std::vector<int8_t> parse_monotonic_constraints(const Schema& schema, const ParameterValue& value) {
  if (value == ParameterValue()) return {};
  const auto* list = std::get_if<ListValue>(&value);
  if (list == nullptr)
    throw_input_error(ErrorArgument{"monotonic_cst"}, " must be a mapping or a list, not ",
                      format_value(value));
  const ColumnResolver resolver(schema, "monotonic_cst");
  if (!list->is_nested) resolver.require_entry_per_column(list->items.size());
  std::vector<int8_t> directions(schema.columns.size());
  for (size_t i = 0; i < list->items.size(); ++i) {
    const std::vector<ScalarValue>& item = list->items[i];
    if (list->is_nested && item.size() != 2)
      throw_input_error(ErrorArgument{"monotonic_cst"}, " must be a mapping or a flat list");
    const size_t column = list->is_nested ? resolver.find_column(item[0]) : i;
    const std::optional<int8_t> direction = parse_direction(item.back());
    if (!direction) {
      throw_input_error(ErrorArgument{"monotonic_cst"}, " has ", format_value(item.back()), " for ",
                        schema.make_error_column(column), ", but must have 1, -1 or 0");
    }
    if (*direction != 0 && schema.columns[column].is_categorical) {
      throw_input_error(
          ErrorArgument{"monotonic_cst"}, " constrains ", schema.make_error_column(column),
          ", which is categorical and has no order: pass it as numbers or ordered categories");
    }
    if (*direction != 0 && schema.columns[column].is_text) {
      throw_input_error(ErrorArgument{"monotonic_cst"}, " constrains ",
                        schema.make_error_column(column), ", which is text and has no order");
    }
    directions[column] = *direction;
  }
  if (std::ranges::count(directions, 0) == std::ssize(directions)) return {};
  return directions;
}

ColumnConstraints make_column_constraints(const Schema& schema,
                                          const BoostingParameters& parameters) {
  return {.sample_fraction = parameters.max_features.value_or(1),
          .monotone_directions = parse_monotonic_constraints(schema, parameters.monotonic_cst),
          .interaction_groups = parse_interaction_groups(schema, parameters.interaction_cst),
          .tree_sample_fraction = parameters.max_features_per_tree,
          .level_sample_fraction = parameters.max_features_per_level};
}

}  // namespace gbdt
