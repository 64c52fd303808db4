// libgbdt for C++17: owning handles, and exceptions for errors. gbdt.h describes each call.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "gbdt/gbdt.h"

namespace gbdt {
// Avoids name clashes with the library's internal classes under static linking.
inline namespace api {

class Error : public std::runtime_error {
 public:
  Error(gbdt_status code, const char* message) : std::runtime_error(message), status(code) {}

  gbdt_status status;
};

// Calls a C API function with `arguments` followed by a gbdt_error*, and throws Error on failure.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  gbdt_error error;
  const gbdt_status status = function(arguments..., &error);
  if (status != GBDT_OK) throw Error(status, error.message);
}

template <class T, void (*Free)(T*)>
class Handle {
 public:
  T* get() const { return handle_.get(); }

 protected:
  template <class Function, class... Arguments>
  void make(Function function, Arguments... arguments) {
    T* made = nullptr;
    call(function, arguments..., &made);
    handle_.reset(made);
  }

 private:
  std::unique_ptr<T, void (*)(T*)> handle_{nullptr, Free};
};

class Table : public Handle<gbdt_table, gbdt_table_free> {
 public:
  explicit Table(size_t rows) { make(gbdt_table_create, rows); }
  explicit Table(ArrowArrayStream& stream) { make(gbdt_table_from_arrow, &stream); }

  template <class T>
  Table(const T* values, size_t rows, size_t columns, gbdt_layout layout = GBDT_ROW_MAJOR) {
    make(gbdt_table_from_dense, values, type_of(values), rows, columns, layout);
  }

  template <class T>
  Table(const int64_t* starts, const int32_t* indices, const T* values, size_t rows,
        size_t columns) {
    make(gbdt_table_from_csr, starts, indices, values, type_of(values), rows, columns);
  }

  template <class T>
  void add(const std::string& name, const T* values, ptrdiff_t stride = 0) {
    call(gbdt_table_add_numbers, get(), name.c_str(), values, type_of(values), stride);
  }

  void add(const std::string& name, const char* const* texts) {
    call(gbdt_table_add_texts, get(), name.c_str(), texts);
  }

  size_t rows() const { return gbdt_table_rows(get()); }

 private:
  static gbdt_type type_of(const double* /*values*/) { return GBDT_FLOAT64; }
  static gbdt_type type_of(const float* /*values*/) { return GBDT_FLOAT32; }
  static gbdt_type type_of(const int64_t* /*values*/) { return GBDT_INT64; }
  static gbdt_type type_of(const int32_t* /*values*/) { return GBDT_INT32; }
  static gbdt_type type_of(const uint8_t* /*values*/) { return GBDT_UINT8; }
};

class Settings : public Handle<gbdt_settings, gbdt_settings_free> {
 public:
  Settings(std::initializer_list<std::pair<std::string, std::string>> values = {},
           gbdt_learner learner = GBDT_BOOSTING) {
    make(gbdt_settings_create_for_learner, learner);
    for (const auto& [name, value] : values) set(name, value);
  }

  void set(const std::string& name, const std::string& value) {
    call(gbdt_settings_set, get(), name.c_str(), value.c_str());
  }

  void set_init_model(const Handle<gbdt_model, gbdt_model_free>& model) {
    call(gbdt_settings_set_init_model, get(), model.get());
  }

  void add_eval_set(const std::string& name, const gbdt_examples& examples) {
    call(gbdt_settings_add_eval_set, get(), name.c_str(), &examples);
  }

  void set_round_callback(gbdt_round_callback callback, void* context = nullptr) {
    call(gbdt_settings_set_round_callback, get(), callback, context);
  }
};

class Model : public Handle<gbdt_model, gbdt_model_free> {
 public:
  static Model load(const std::string& path) { return Model(gbdt_model_load, path.c_str()); }

  static Model from_bytes(std::string_view bytes) {
    return Model(gbdt_model_from_bytes, bytes.data(), bytes.size());
  }

  static Model train(gbdt_task task, const gbdt_examples& training, const Settings& settings = {},
                     const gbdt_options& options = {}, const gbdt_examples* validation = nullptr) {
    return Model(gbdt_train, task, &training, validation, settings.get(), &options);
  }

  void save(const std::string& path) const { call(gbdt_model_save, get(), path.c_str()); }

  void compile(const gbdt_options& options = {}) const {
    call(gbdt_model_compile, get(), &options);
  }

  Model refit_leaves(const gbdt_examples& examples, double decay, const Settings& settings = {},
                     const gbdt_options& options = {}) const {
    return Model(gbdt_model_refit_leaves, get(), &examples, decay, settings.get(), &options);
  }

  size_t rounds() const { return gbdt_model_rounds(get()); }
  Model slice(size_t begin, size_t end, size_t step = 1) const {
    return Model(gbdt_model_slice, get(), begin, end, step);
  }

  size_t columns() const { return gbdt_model_columns(get()); }
  size_t outputs(gbdt_output output = GBDT_PREDICTION) const {
    return gbdt_model_outputs(get(), output);
  }

  size_t column(const std::string& name) const {
    size_t found = 0;
    call(gbdt_model_find_column, get(), name.c_str(), &found);
    return found;
  }

  std::vector<double> predict(const Table& table, const gbdt_options& options = {},
                              gbdt_output output = GBDT_PREDICTION,
                              const double* offsets = nullptr) const {
    std::vector<double> out(table.rows() * outputs(output));
    call(gbdt_predict, get(), table.get(), output, offsets, &options, out.data(), out.size());
    return out;
  }

  std::vector<double> explain(const Table& table, const gbdt_options& options = {},
                              gbdt_explanation explanation = GBDT_SHAP_VALUES,
                              const gbdt_table* background = nullptr) const {
    const size_t cells = columns() * (explanation == GBDT_INTERACTIONS ? columns() : 1);
    std::vector<double> out(table.rows() * cells * outputs(GBDT_RAW));
    call(gbdt_explain, get(), table.get(), background, explanation, &options, out.data(),
         out.size());
    return out;
  }

  std::vector<double> expected_scores(const gbdt_table* background = nullptr) const {
    std::vector<double> out(outputs(GBDT_RAW));
    call(gbdt_expected_scores, get(), background, nullptr, out.data(), out.size());
    return out;
  }

 private:
  template <class Function, class... Arguments>
  explicit Model(Function function, Arguments... arguments) {
    make(function, arguments...);
  }
};

class Row : public Handle<gbdt_row, gbdt_row_free> {
 public:
  explicit Row(const Model& model) : predicted_(model.outputs()), raw_(model.outputs(GBDT_RAW)) {
    make(gbdt_row_create, model.get());
  }

  template <class T>
  void set(size_t column, const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      call(gbdt_row_set_number, get(), column, value);
    } else if constexpr (std::is_integral_v<T>) {
      call(gbdt_row_set_integer, get(), column, value);
    } else {
      const std::string_view text = value;
      call(gbdt_row_set_text, get(), column, text.empty() ? "" : text.data(), text.size());
    }
  }

  void set_all(const double* values, size_t count) {
    call(gbdt_row_set_doubles, get(), values, count);
  }
  void set_all(const float* values, size_t count) {
    call(gbdt_row_set_floats, get(), values, count);
  }
  void clear() { gbdt_row_clear(get()); }

  // The result is valid until the next call.
  const std::vector<double>& predict(gbdt_output output = GBDT_PREDICTION,
                                     const double* offsets = nullptr) {
    std::vector<double>& out = output == GBDT_RAW ? raw_ : predicted_;
    call(gbdt_row_predict, get(), output, offsets, out.data(), out.size());
    return out;
  }

 private:
  std::vector<double> predicted_;
  std::vector<double> raw_;
};

}  // namespace api
}  // namespace gbdt
