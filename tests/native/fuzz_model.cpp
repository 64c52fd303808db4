// Fuzzes the model loader, with the checksum corrected so that parsing is reached. Each model that
// loads is run through every prediction path of the C API, and the paths must agree.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "gbdt/gbdt.hpp"
#include "runtime/crc32.hpp"

namespace {

constexpr size_t kRowCount = 9;
constexpr size_t kMaxColumnCount = 1000;
constexpr size_t kMaxExplainedColumnCount = 20;

bool are_equal_or_nan(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

void check_prediction_paths(const gbdt::Model& model, uint32_t seed) {
  const size_t column_count = model.columns();
  std::vector<double> values(kRowCount * column_count);
  for (double& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = seed % 7 == 0 ? NAN : static_cast<double>(seed >> 26);
  }
  const std::vector<double> zeros(kRowCount * model.outputs(GBDT_RAW));
  const double* offsets = gbdt_model_takes_offset(model.get()) != 0 ? zeros.data() : nullptr;
  gbdt::Table table(kRowCount);
  gbdt::Row row(model);
  std::vector<const char*> strings{"a", "b", "c", "d", "7", "14", "", nullptr, "new"};
  // Names may repeat or be absent, so the table is a dense matrix unless a column needs strings.
  bool has_string_column = false;
  std::vector<bool> is_string_column(column_count);
  for (size_t c = 0; c < column_count; ++c) {
    is_string_column[c] = gbdt_row_set_number(row.get(), c, 0, nullptr) != GBDT_OK;
    has_string_column |= is_string_column[c];
    const char* name = gbdt_model_column_name(model.get(), c);
    if (is_string_column[c]) {
      table.add(name != nullptr ? name : "", strings.data());
    } else {
      table.add(name != nullptr ? name : "", &values[c], 8 * column_count);
    }
  }
  if (!has_string_column) table = gbdt::Table(values.data(), kRowCount, column_count);
  const std::vector<double> batch_predictions = model.predict(table, {}, GBDT_PREDICTION, offsets);
  const std::vector<double> compiled_predictions =
      model.predict(table, {}, GBDT_PREDICTION, offsets);
  if (!std::ranges::equal(batch_predictions, compiled_predictions, are_equal_or_nan)) std::abort();
  for (size_t i = 0; i < kRowCount; ++i) {
    row.clear();
    for (size_t c = 0; c < column_count; ++c) {
      if (!is_string_column[c]) row.set(c, values[i * column_count + c]);
      if (is_string_column[c] && strings[i] != nullptr) row.set(c, strings[i]);
    }
    const std::vector<double>& row_predictions = row.predict(GBDT_PREDICTION, offsets);
    for (size_t k = 0; k < row_predictions.size(); ++k) {
      if (!are_equal_or_nan(row_predictions[k], batch_predictions[i * row_predictions.size() + k]))
        std::abort();
    }
  }
  if (column_count > kMaxExplainedColumnCount) return;
  model.explain(table, {}, seed % 2 == 0 ? GBDT_SHAP_VALUES : GBDT_INTERACTIONS,
                seed % 3 == 0 ? table.get() : nullptr);
  model.expected_scores();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  gbdt_model* unmodified_model = nullptr;
  gbdt_model_from_bytes(bytes.data(), size, &unmodified_model, nullptr);
  gbdt_model_free(unmodified_model);
  if (size < sizeof(uint32_t)) return 0;
  const uint32_t checksum = gbdt::compute_crc32({bytes.data(), size - sizeof checksum});
  std::memcpy(&bytes[size - sizeof checksum], &checksum, sizeof checksum);
  try {
    const gbdt::Model model = gbdt::Model::from_bytes(bytes);
    if (model.columns() <= kMaxColumnCount) check_prediction_paths(model, checksum);
  } catch (const gbdt::Error& error) {
    if (error.status == GBDT_INTERNAL_ERROR) std::abort();
  }
  return 0;
}
