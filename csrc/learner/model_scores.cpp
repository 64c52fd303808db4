#include "learner/model_scores.hpp"

#include "loss/score_passes.hpp"

namespace gbdt {

ScoreMatrix predict_raw_scores(const Predictor& predictor, const TrainingInput& input,
                               const RowSubset& rows, const Loss& loss, ThreadPool& pool) {
  const size_t output_count = loss.traits().output_count;
  ScoreMatrix scores = allocate_scores(loss.label_info().row_count, output_count);
  initialize_scores(scores, loss, std::vector<double>(output_count), pool);
  const PredictionRequest request{
      .output_kind = OutputKind::raw_scores,
      .offsets = std::vector<Column>(input.offsets.size(), Column::make_zeros())};
  size_t first_row = 0;
  const auto add_batch_scores = [&](const TableView& batch) {
    AlignedBuffer<double> values(batch.row_count * output_count);
    predictor.predict(batch, request, pool, values.data());
    pool.parallel_for_blocks(batch.row_count, [&](IndexRange block) {
      for (size_t k = 0; k < output_count; ++k) {
        for (size_t row = block.begin; row < block.end; ++row)
          *scores.data_at(k, first_row + row) += values[row * output_count + k];
      }
    });
    first_row += batch.row_count;
  };
  const Schema& schema = predictor.model().schema;
  if (input.batches) {
    const BatchStream stream{input.batches, rows, input.row_count()};
    stream.make_table_source(schema, pool)(add_batch_scores);
  } else {
    add_batch_scores(apply_schema(schema, input.table, pool, rows).select_rows(rows));
  }
  return scores;
}

}  // namespace gbdt
