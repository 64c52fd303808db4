#include "predict/row_predictor.hpp"

#include <algorithm>
#include <limits>

namespace gbdt {
namespace {

constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();

}  // namespace

RowPredictor::RowPredictor(const Predictor& predictor)
    : model_(predictor.model()),
      slots_(model_.slot_count(), *text_columns_),
      offset_columns_(model_.link().inputs.size()) {
  for (ColumnIndex column = 0; column < model_.column_count(); ++column) {
    const ColumnSchema& column_schema = model_.schema.columns[column];
    needs_encoding_.push_back(column_schema.needs_encoding());
    if (!column_schema.is_text) continue;
    (*text_columns_)[column] = ngrams_[column] = std::make_shared<NgramLists>();
    ngrams_[column]->reset();
  }
  for (const EngineCache& cache : predictor.engine_caches()) {
    const RowEngine& engine = cache.get_row_engine();
    engines_.push_back({.engine = &engine, .scratch = engine.make_scratch()});
  }
  clear();
}

void RowPredictor::clear() {
  std::fill_n(slots_.get_values(0), model_.column_count(), kMissingValue);
}

void RowPredictor::set_category(size_t column, double value) {
  if (const std::optional<Category> category = make_category(value)) {
    set_value(column, make_category_view(*category));
  } else {
    slots_.get_values(0)[column] = kMissingValue;
  }
}

void RowPredictor::set_value(size_t column, const CategoryView& value) {
  if (!model_.schema.is_text(column)) {
    slots_.get_values(0)[column] = model_.schema.encode_value(column, value);
    return;
  }
  if (!is_string_category(value))
    throw_type_mismatch(model_.schema.make_error_column(column), value, 0);
  NgramLists& ngrams = *ngrams_.at(column);
  ngrams.reset();
  ngrams.append_text(std::get<std::string_view>(value));
  slots_.get_values(0)[column] = 0;  // the index in `ngrams`
}

std::span<const double> RowPredictor::predict(OutputKind output_kind,
                                              std::span<const double> offsets) {
  const LinkNode& link = model_.link();
  check_link_offsets(link, offsets.size());
  for (size_t k = 0; k < offsets.size(); ++k) offset_columns_[k] = Column::from_values(&offsets[k]);
  const std::span<const Column> offset_columns = std::span(offset_columns_).first(offsets.size());
  check_offset_values(offset_columns, 1);
  size_t engine_index = 0;
  double* out = slots_.get_values(model_.column_count());
  for (const Node& node : std::span(model_.nodes).first(model_.nodes.size() - 1)) {
    if (std::holds_alternative<EnsembleNode>(node)) {
      const auto& [engine, scratch] = engines_[engine_index++];
      engine->predict_row(slots_.get_values(0), *scratch, out);
    } else {
      evaluate_node(node, slots_, out);
    }
    out += get_output_count(node);
  }
  evaluate_node(link, slots_, out, output_kind, offset_columns);
  return {out, output_kind == OutputKind::predictions ? link.output_count() : link.inputs.size()};
}

}  // namespace gbdt
