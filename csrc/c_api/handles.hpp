// The definitions of the C API's opaque handles, and the argument checks and exception translation
// that its functions share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gbdt/gbdt.h"
#include "predict/predictor.hpp"

struct gbdt_table {
  gbdt::InputTable input;
  bool accepts_columns = false;  // set only by gbdt_table_create
};

struct gbdt_model {
  explicit gbdt_model(gbdt::Model model);

  const gbdt::Model& model() const { return predictor->model(); }

  std::shared_ptr<const gbdt::Predictor> predictor;
  std::vector<std::string> class_names;
};

namespace gbdt::c_api {

// Returns the status for the exception being handled, and writes its message unless `error` is
// null.
gbdt_status translate_exception(gbdt_error* error) noexcept;

template <class Body>
gbdt_status catch_exceptions(gbdt_error* error, const Body& body) noexcept {
  try {
    body();
    return GBDT_OK;
  } catch (...) {
    return translate_exception(error);
  }
}

template <class T>
T* require_non_null(T* pointer, const char* argument_name) {
  if (pointer == nullptr) throw_input_error(argument_name, " is NULL");
  return pointer;
}

inline void check_output_capacity(const double* out, size_t capacity, size_t row_count,
                                  size_t values_per_row) {
  if (values_per_row > 0 && capacity / values_per_row < row_count)
    throw_input_error("out must hold ", row_count, " x ", values_per_row,
                      " values, but capacity is ", capacity);
  if (row_count > 0) require_non_null(out, "out");
}

// Sets `*handle` to a new Handle constructed from make_value(), or to null on failure.
template <class Handle, class MakeValue>
gbdt_status create_handle(Handle** handle, gbdt_error* error,
                          const MakeValue& make_value) noexcept {
  return catch_exceptions(error, [&] {
    *require_non_null(handle, "the output pointer for the handle") = nullptr;
    *handle = std::make_unique<Handle>(make_value()).release();
  });
}

// In both functions, `options` may be null.
long long get_n_jobs(const gbdt_options* options);
ThreadPool::CancellationCallback make_cancellation_callback(const gbdt_options* options);

// Returns views of the columns of a row-major matrix, or none if `values` is null.
std::vector<Column> make_column_views(const double* values, size_t column_count);
// Dictionary-encodes `texts`, in which null is missing.
InputColumn make_string_column(const char* const* texts, size_t row_count, SharedOwners& owners);

}  // namespace gbdt::c_api
