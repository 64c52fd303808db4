// Scores rows one at a time through each library's C interface. Each loop returns the sum of the
// probabilities. The other libraries' functions are passed as pointers, so their headers are not
// needed.
#include <gbdt/gbdt.hpp>
#include <string>
#include <vector>

namespace {

template <class ScoreFunction>
double sum_row_scores(const float* values, size_t row_count, size_t column_count,
                      const ScoreFunction& score_row) {
  double sum = 0;
  for (size_t row = 0; row < row_count; ++row) sum += score_row(values + row * column_count);
  return sum;
}

union TreeliteEntry {
  int missing;
  double value;
};

}  // namespace

extern "C" {

double gbdt_loop(const float* values, size_t row_count, size_t column_count, const char* path) {
  static gbdt::Row row(gbdt::Model::load(path));
  return sum_row_scores(values, row_count, column_count, [&](const float* row_values) {
    row.set_all(row_values, column_count);
    return row.predict()[1];
  });
}

double lightgbm_loop(const float* values, size_t row_count, size_t column_count,
                     int (*predict)(void*, const void*, int64_t*, double*), void* config) {
  return sum_row_scores(values, row_count, column_count, [&](const float* row_values) {
    int64_t output_count = 0;
    double probability = 0;
    predict(config, row_values, &output_count, &probability);
    return probability;
  });
}

double xgboost_loop(const float* values, size_t row_count, size_t column_count,
                    int (*predict)(void*, const char*, const char*, void*, const uint64_t**,
                                   uint64_t*, const float**),
                    void* booster) {
  const char* config = R"({"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0,
                           "strict_shape": false, "missing": NaN, "cache_id": 0})";
  const std::string interface_suffix = R"(, true], "typestr": "<f4", "version": 3, "shape": [1, )" +
                                       std::to_string(column_count) + "]}";
  return sum_row_scores(values, row_count, column_count, [&](const float* row_values) {
    const std::string array_interface = R"({"data": [)" +
                                        std::to_string(reinterpret_cast<uintptr_t>(row_values)) +
                                        interface_suffix;
    const uint64_t* shape = nullptr;
    uint64_t dimension_count = 0;
    const float* result = nullptr;
    predict(booster, array_interface.c_str(), config, nullptr, &shape, &dimension_count, &result);
    return *result;
  });
}

double lleaves_loop(const float* values, size_t row_count, size_t column_count,
                    void (*predict)(const float*, float*, int32_t, int32_t)) {
  return sum_row_scores(values, row_count, column_count, [&](const float* row_values) {
    float probability = 0;
    predict(row_values, &probability, 0, 1);
    return probability;
  });
}

double tl2cgen_loop(const float* values, size_t row_count, size_t column_count,
                    void (*predict)(TreeliteEntry*, int, double*)) {
  std::vector<TreeliteEntry> entries(column_count);
  return sum_row_scores(values, row_count, column_count, [&](const float* row_values) {
    for (size_t c = 0; c < column_count; ++c) entries[c].value = row_values[c];
    double probability = 0;
    predict(entries.data(), 0, &probability);
    return probability;
  });
}
}
