// Predictions for tables and for single rows.
#include <cmath>

#include "c_api/handles.hpp"
#include "data/float_width.hpp"
#include "predict/row_predictor.hpp"

using namespace gbdt;
using namespace gbdt::c_api;

struct gbdt_row {
  std::shared_ptr<const Predictor> predictor;  // keeps the model alive
  RowPredictor row_predictor;
};

namespace {

OutputKind convert_to_output_kind(gbdt_output output) {
  if (static_cast<size_t>(output) > GBDT_RAW)
    throw_input_error("output is ", static_cast<int>(output), ", which is not a gbdt_output");
  return output == GBDT_RAW ? OutputKind::raw_scores : OutputKind::predictions;
}

template <class Value>
gbdt_status set_row_value(gbdt_row* row, size_t column, const Value& value, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    RowPredictor& predictor = require_non_null(row, "row")->row_predictor;
    const size_t column_count = predictor.model().column_count();
    if (column >= column_count)
      throw_input_error("there is no column ", column, ": the model has ", column_count,
                        " columns");
    predictor.set_value(column, value);
  });
}

template <class T>
gbdt_status set_row_values(gbdt_row* row, const T* values, size_t count, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    RowPredictor& predictor = require_non_null(row, "row")->row_predictor;
    const size_t column_count = predictor.model().column_count();
    if (count != column_count)
      throw_input_error("the row has ", count, " values, but the model has ", column_count,
                        " columns");
    require_non_null(values, "values");
    if constexpr (std::is_same_v<T, float>)
      check_float32_row(predictor.model().schema, values, sizeof(T));
    predictor.set_values<T>(values, sizeof(T));
  });
}

}  // namespace

gbdt_status gbdt_predict(const gbdt_model* model, const gbdt_table* table, gbdt_output output,
                         const double* offsets, const gbdt_options* options, double* out,
                         size_t capacity, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const Predictor& predictor = *require_non_null(model, "model")->predictor;
    const InputTable& input = require_non_null(table, "table")->input;
    const PredictionRequest request{
        .output_kind = convert_to_output_kind(output),
        .offsets = make_column_views(offsets, predictor.get_output_count(OutputKind::raw_scores))};
    check_output_capacity(out, capacity, input.row_count,
                          predictor.get_output_count(request.output_kind));
    ThreadPool pool(predictor.choose_thread_count(input.row_count, get_n_jobs(options)),
                    make_cancellation_callback(options));
    predictor.predict(apply_schema(predictor.model().schema, input, pool), request, pool, out);
  });
}

gbdt_status gbdt_row_create(const gbdt_model* model, gbdt_row** row, gbdt_error* error) {
  return create_handle(row, error, [&] {
    return gbdt_row{require_non_null(model, "model")->predictor, RowPredictor(*model->predictor)};
  });
}

void gbdt_row_clear(gbdt_row* row) {
  if (row != nullptr) row->row_predictor.clear();
}

void gbdt_row_free(gbdt_row* row) { delete row; }

gbdt_status gbdt_row_set_number(gbdt_row* row, size_t column, double value, gbdt_error* error) {
  return set_row_value(row, column, value, error);
}

gbdt_status gbdt_row_set_integer(gbdt_row* row, size_t column, int64_t value, gbdt_error* error) {
  return set_row_value(row, column, CategoryView(value), error);
}

gbdt_status gbdt_row_set_text(gbdt_row* row, size_t column, const char* text, size_t size,
                              gbdt_error* error) {
  if (text == nullptr) return set_row_value(row, column, std::nan(""), error);
  return set_row_value(row, column, CategoryView(std::string_view(text, size)), error);
}

gbdt_status gbdt_row_set_doubles(gbdt_row* row, const double* values, size_t count,
                                 gbdt_error* error) {
  return set_row_values(row, values, count, error);
}

gbdt_status gbdt_row_set_floats(gbdt_row* row, const float* values, size_t count,
                                gbdt_error* error) {
  return set_row_values(row, values, count, error);
}

gbdt_status gbdt_row_predict(gbdt_row* row, gbdt_output output, const double* offsets, double* out,
                             size_t capacity, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const size_t score_count =
        require_non_null(row, "row")->predictor->get_output_count(OutputKind::raw_scores);
    const std::span<const double> outputs = row->row_predictor.predict(
        convert_to_output_kind(output), {offsets, offsets != nullptr ? score_count : 0});
    check_output_capacity(out, capacity, 1, outputs.size());
    std::ranges::copy(outputs, out);
  });
}
