#include "python/input.hpp"

#include "data/arrow.hpp"
#include "model/schema_fields.hpp"
#include "runtime/error.hpp"

namespace gbdt::python {
namespace {

// The capsule owns the stream.
ArrowArrayStream& get_arrow_stream(const py::object& capsule) {
  void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw py::error_already_set();
  return *static_cast<ArrowArrayStream*>(stream);
}

std::span<PyObject* const> view_objects(const py::array& objects) {
  if (objects.dtype().kind() != 'O' || objects.ndim() != 1 ||
      (objects.flags() & py::array::c_style) == 0)
    throw_input_error("expected a contiguous one-dimensional array of objects");
  return {static_cast<PyObject* const*>(objects.data()), static_cast<size_t>(objects.size())};
}

// An object that is not a string is missing.
const std::string_view* view_strings(const py::array& objects, SharedOwners& owners) {
  std::vector<std::string_view>& strings = keep_alive(owners, std::vector<std::string_view>());
  strings.reserve(objects.size() + 1);  // so that data() is never null
  for (PyObject* object : view_objects(objects)) {
    if (strings.size() % 65'536 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    py::ssize_t size = 0;
    const char* text = PyUnicode_Check(object) ? PyUnicode_AsUTF8AndSize(object, &size) : nullptr;
    if (text == nullptr && PyUnicode_Check(object)) throw py::error_already_set();
    strings.emplace_back(text, size);
  }
  return strings.data();
}

ValueType parse_value_type(const std::string& name) {
  const auto names = get_enum_names(ValueType{});
  const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  if (index == names.size()) throw_input_error("'", name, "' is not a value type");
  return static_cast<ValueType>(index);
}

// `description` is a gbdt._data.columns.InputColumn.
InputColumn read_column(const py::handle& description, size_t row_count, SharedOwners& owners) {
  InputColumn column;
  column.name = description.attr("name").cast<std::string>();
  const py::object values = description.attr("values");
  if (!py::isinstance<py::array>(values)) {
    const py::object capsule = values.attr("__arrow_c_stream__")();
    return read_arrow_chunked_array(get_arrow_stream(capsule), column.name, owners);
  }
  if (values.cast<py::array>().dtype().kind() == 'O') {
    column.strings = view_strings(values, owners);
    column.is_categorical = true;
    return column;
  }
  if (const py::object stored_rows = description.attr("stored_rows"); !stored_rows.is_none()) {
    column.sparse_index = {view_contiguous<int32_t>(stored_rows, py::len(values)),
                           description.attr("fill_value").cast<double>()};
  }
  column.values = view_columns(values, column.sparse_index ? py::len(values) : row_count).at(0);
  if (const py::object missing = description.attr("missing_mask"); !missing.is_none()) {
    column.missing_mask = view_contiguous<uint8_t>(missing, row_count).data();
  }
  column.ticks_per_second = description.attr("ticks_per_second").cast<int64_t>();
  if (const py::object categories = description.attr("dictionary"); !categories.is_none()) {
    const auto dictionary = std::make_shared<Dictionary>();
    dictionary->reserve(py::len(categories));
    for (const py::handle& category : categories) {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      dictionary->push_back(convert_to_category(category));
    }
    column.dictionary = dictionary;
  }
  column.is_categorical = description.attr("is_categorical").cast<bool>();
  column.has_categorical_type = description.attr("has_categorical_type").cast<bool>();
  column.is_ordered = description.attr("is_ordered").cast<bool>();
  column.type = parse_value_type(description.attr("value_type").cast<std::string>());
  column.time_zone = description.attr("time_zone").cast<std::string>();
  return column;
}

CsrMatrixView view_csr_matrix(const py::handle& matrix, size_t row_count) {
  const size_t entry_count = py::len(matrix.attr("values"));
  const CsrMatrixView sparse{
      .column_count = matrix.attr("column_count").cast<size_t>(),
      .row_offsets = view_contiguous<int64_t>(matrix.attr("row_offsets"), row_count + 1).data(),
      .column_indices = view_contiguous<int32_t>(matrix.attr("column_indices"), entry_count).data(),
      .values = view_columns(matrix.attr("values"), entry_count).at(0),
      .absent_value = matrix.attr("absent_value").cast<double>()};
  sparse.validate_indices(row_count, entry_count);
  return sparse;
}

}  // namespace

InputTable convert_to_input_table(const py::handle& prepared_table, const Schema* expected_schema,
                                  long long n_jobs) {
  InputTable input;
  if (py::isinstance<py::array>(prepared_table)) {
    input.row_count = py::len(prepared_table);
    const std::vector<Column> columns = view_columns(prepared_table, input.row_count);
    input.columns.resize(columns.size());
    for (size_t c = 0; c < columns.size(); ++c) input.columns[c].values = columns[c];
  } else if (py::isinstance<py::tuple>(prepared_table)) {  // (array, column names)
    input = convert_to_input_table(prepared_table[py::int_(0)], expected_schema, n_jobs);
    input.has_column_names = true;
    for (size_t c = 0; c < input.columns.size(); ++c)
      input.columns[c].name = prepared_table[py::int_(1)][py::int_(c)].cast<std::string>();
  } else if (py::hasattr(prepared_table, "__arrow_c_stream__")) {
    // Tested before the attributes below, because a data frame exposes its columns as attributes.
    const py::object capsule = prepared_table.attr("__arrow_c_stream__")();
    ArrowArrayStream& stream = get_arrow_stream(capsule);
    const py::gil_scoped_release released;
    input = read_arrow_table(stream, expected_schema, n_jobs, make_signal_callback());
  } else if (py::hasattr(prepared_table, "row_offsets")) {
    input.row_count = prepared_table.attr("row_count").cast<size_t>();
    input.sparse = view_csr_matrix(prepared_table, input.row_count);
  } else {
    input.row_count = prepared_table.attr("row_count").cast<size_t>();
    input.has_column_names = prepared_table.attr("has_column_names").cast<bool>();
    for (const py::handle& column : prepared_table.attr("columns"))
      input.columns.push_back(read_column(column, input.row_count, input.owners));
  }
  return input;
}

bool contains_only_strings(const py::array& objects, const py::handle& missing_marker) {
  bool has_string = false;
  for (PyObject* object : view_objects(objects)) {
    const bool is_missing = object == Py_None || object == missing_marker.ptr() ||
                            (PyFloat_Check(object) && std::isnan(PyFloat_AS_DOUBLE(object)));
    if (!is_missing && !PyUnicode_Check(object)) return false;
    has_string |= !is_missing;
  }
  return has_string;
}

std::optional<Category> convert_to_category(const py::handle& value) {
  if (value.is_none()) return std::nullopt;
  if (py::isinstance<py::str>(value) || py::isinstance<py::bytes>(value))
    return value.cast<std::string>();
  if (py::isinstance<py::int_>(value)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return number;
    if (overflow > 0 && value.attr("bit_length")().cast<int>() <= 64) return value.cast<uint64_t>();
  }
  return make_category(value.cast<double>());
}

py::object convert_to_python(const Category& category) {
  if (const auto* text = std::get_if<std::string>(&category)) {
    return py::bytes(*text).attr("decode")("utf-8", "backslashreplace");
  }
  return std::visit([](const auto& number) { return py::cast(number); }, category);
}

}  // namespace gbdt::python
