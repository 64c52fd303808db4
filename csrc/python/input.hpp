// Converts the tables from gbdt._data.tables to InputTable, and Python values to categories.
#pragma once

#include "data/schema.hpp"
#include "python/arrays.hpp"

namespace gbdt::python {

// `input` views memory that `prepared_table` keeps alive.
struct PythonInput {
  py::object prepared_table;
  InputTable input;
};

// The caller keeps `prepared_table` alive. If `expected_schema` has column names, columns that it
// does not name may be skipped.
InputTable convert_to_input_table(const py::handle& prepared_table, const Schema* expected_schema,
                                  long long n_jobs);

// Whether there is a string, and every other object is None, NaN or `missing_marker`.
bool contains_only_strings(const py::array& objects, const py::handle& missing_marker);

// Returns std::nullopt for None or NaN.
std::optional<Category> convert_to_category(const py::handle& value);
py::object convert_to_python(const Category& category);

}  // namespace gbdt::python
