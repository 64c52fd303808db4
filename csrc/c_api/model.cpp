// Loading, saving, compiling and describing models.
#include "c_api/handles.hpp"
#include "model/rounds.hpp"
#include "model/serialization.hpp"
#include "runtime/file_io.hpp"
#include "runtime/system_resources.hpp"

using namespace gbdt;
using namespace gbdt::c_api;

namespace {

std::string format_class_label(const Category& label, ClassInfo::LabelType type) {
  if (type == ClassInfo::LabelType::boolean) return label == Category() ? "false" : "true";
  if (const double* number = std::get_if<double>(&label)) return format_shortest(*number);
  return std::visit([](const auto& value) { return concat(value); }, label);
}

}  // namespace

gbdt_model::gbdt_model(Model model) : predictor(std::make_shared<Predictor>(std::move(model))) {
  const ClassInfo& classes = predictor->model().classes;
  for (const Category& label : classes.labels)
    class_names.push_back(format_class_label(label, classes.label_type));
}

gbdt_status gbdt_model_load(const char* path, gbdt_model** model, gbdt_error* error) {
  return create_handle(
      model, error, [&] { return deserialize_model(read_file(require_non_null(path, "path"))); });
}

gbdt_status gbdt_model_from_bytes(const void* bytes, size_t size, gbdt_model** model,
                                  gbdt_error* error) {
  return create_handle(model, error, [&] {
    return deserialize_model({static_cast<const char*>(require_non_null(bytes, "bytes")), size});
  });
}

gbdt_status gbdt_model_save(const gbdt_model* model, const char* path, gbdt_error* error) {
  return catch_exceptions(error, [&] {
    replace_file(require_non_null(path, "path"),
                 serialize_model(require_non_null(model, "model")->model()));
  });
}

gbdt_status gbdt_model_to_bytes(const gbdt_model* model, void* bytes, size_t capacity, size_t* size,
                                gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const std::string serialized = serialize_model(require_non_null(model, "model")->model());
    *require_non_null(size, "size") = serialized.size();
    if (bytes == nullptr) return;
    if (capacity < serialized.size())
      throw_input_error("the serialized model has ", serialized.size(), " bytes, but capacity is ",
                        capacity);
    serialized.copy(static_cast<char*>(bytes), serialized.size());
  });
}

gbdt_status gbdt_model_compile(const gbdt_model* model, const gbdt_options* options,
                               gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const Predictor& predictor = *require_non_null(model, "model")->predictor;
    ThreadPool pool(resolve_thread_count(get_n_jobs(options)), make_cancellation_callback(options));
    predictor.compile(pool);
  });
}

size_t gbdt_model_rounds(const gbdt_model* model) {
  return model != nullptr ? get_round_count(model->model()).value_or(0) : 0;
}

gbdt_status gbdt_model_slice(const gbdt_model* model, size_t begin, size_t end, size_t step,
                             gbdt_model** sliced, gbdt_error* error) {
  return create_handle(sliced, error, [&] {
    return slice_rounds(require_non_null(model, "model")->model(),
                        {.begin = begin, .end = end, .step = step});
  });
}

void gbdt_model_free(gbdt_model* model) { delete model; }

size_t gbdt_model_columns(const gbdt_model* model) {
  return model != nullptr ? model->model().column_count() : 0;
}

const char* gbdt_model_column_name(const gbdt_model* model, size_t column) {
  if (column >= gbdt_model_columns(model) || !model->model().schema.has_column_names)
    return nullptr;
  return model->model().schema.columns[column].name.c_str();
}

gbdt_column_kind gbdt_model_column_kind(const gbdt_model* model, size_t column) {
  if (column >= gbdt_model_columns(model)) return GBDT_COLUMN_NONE;
  const ColumnSchema& column_schema = model->model().schema.columns[column];
  if (column_schema.is_categorical) return GBDT_COLUMN_CATEGORICAL;
  if (column_schema.is_ordered()) return GBDT_COLUMN_ORDERED;
  if (column_schema.is_text) return GBDT_COLUMN_TEXT;
  if (column_schema.string_format != StringFormat::none) return GBDT_COLUMN_PARSED;
  return column_schema.is_timestamp() ? GBDT_COLUMN_TIMESTAMP : GBDT_COLUMN_NUMERIC;
}

int gbdt_model_is_categorical(const gbdt_model* model, size_t column) {
  return gbdt_model_column_kind(model, column) >= GBDT_COLUMN_CATEGORICAL;
}

gbdt_status gbdt_model_find_column(const gbdt_model* model, const char* name, size_t* column,
                                   gbdt_error* error) {
  return catch_exceptions(error, [&] {
    const Schema& schema = require_non_null(model, "model")->model().schema;
    if (!schema.has_column_names)
      throw_input_error("the model was trained without column names: use column indices");
    const auto entry =
        std::ranges::find(schema.columns, require_non_null(name, "name"), &ColumnSchema::name);
    if (entry == schema.columns.end()) throw_input_error("the model has no column '", name, "'");
    *require_non_null(column, "column") = entry - schema.columns.begin();
  });
}

size_t gbdt_model_outputs(const gbdt_model* model, gbdt_output output) {
  if (model == nullptr) return 0;
  return model->predictor->get_output_count(output == GBDT_RAW ? OutputKind::raw_scores
                                                               : OutputKind::predictions);
}

const char* gbdt_model_class(const gbdt_model* model, size_t index) {
  return model != nullptr && index < model->class_names.size() ? model->class_names[index].c_str()
                                                               : nullptr;
}

int gbdt_model_takes_offset(const gbdt_model* model) {
  return model != nullptr && model->model().link().takes_offset;
}

const char* gbdt_model_metadata(const gbdt_model* model, const char* name) {
  if (model == nullptr || name == nullptr) return nullptr;
  const auto entry = std::ranges::find(model->model().metadata, name, &MetadataEntry::name);
  return entry != model->model().metadata.end() ? entry->value.c_str() : nullptr;
}
