// SHAP values.
#include "c_api/handles.hpp"
#include "explain/shap.hpp"

using namespace gbdt;
using namespace gbdt::c_api;

namespace {

// Applies the model's schema. Returns null if `table` is null.
std::unique_ptr<TableView> encode_table(const gbdt_table* table, const Model& model,
                                        ThreadPool& pool) {
  if (table == nullptr) return nullptr;
  return std::make_unique<TableView>(apply_schema(model.schema, table->input, pool));
}

}  // namespace

gbdt_status gbdt_explain(const gbdt_model* model, const gbdt_table* table,
                         const gbdt_table* background, gbdt_explanation explanation,
                         const gbdt_options* options, double* out, size_t capacity,
                         gbdt_error* error) {
  return catch_exceptions(error, [&] {
    if (static_cast<size_t>(explanation) > GBDT_INTERACTIONS)
      throw_input_error("explanation is ", static_cast<int>(explanation),
                        ", which is not a gbdt_explanation");
    const bool has_interactions = explanation == GBDT_INTERACTIONS;
    const Model& graph = require_non_null(model, "model")->model();
    const size_t row_count = require_non_null(table, "table")->input.row_count;
    check_output_capacity(out, capacity, row_count,
                          graph.column_count() * (has_interactions ? graph.column_count() : 1) *
                              graph.link().inputs.size());
    ThreadPool pool(choose_shap_thread_count(row_count, get_n_jobs(options)),
                    make_cancellation_callback(options));
    compute_shap_values(graph, *encode_table(table, graph, pool),
                        encode_table(background, graph, pool).get(), has_interactions, pool, out);
  });
}

gbdt_status gbdt_expected_scores(const gbdt_model* model, const gbdt_table* background,
                                 const gbdt_options* options, double* out, size_t capacity,
                                 gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const Predictor& predictor = *require_non_null(model, "model")->predictor;
    check_output_capacity(out, capacity, 1, predictor.get_output_count(OutputKind::raw_scores));
    ThreadPool pool(1, make_cancellation_callback(options));
    const auto encoded_background = encode_table(background, predictor.model(), pool);
    std::ranges::copy(compute_expected_scores(predictor, encoded_background.get(), pool), out);
  });
}
