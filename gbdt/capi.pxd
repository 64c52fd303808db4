# The C API for Cython: gbdt/gbdt.h describes each call, and none needs the GIL.

from libc.stdint cimport int32_t, int64_t

cdef extern from "gbdt/gbdt.h" nogil:
    enum: GBDT_ABI_VERSION
    int gbdt_abi_version()
    const char* gbdt_version()

    ctypedef enum gbdt_status:
        GBDT_OK, GBDT_INVALID_INPUT, GBDT_OUT_OF_MEMORY, GBDT_CANCELLED, GBDT_TIMED_OUT
        GBDT_SYSTEM_ERROR, GBDT_INTERNAL_ERROR
    ctypedef enum gbdt_type:
        GBDT_FLOAT64, GBDT_FLOAT32, GBDT_INT64, GBDT_INT32, GBDT_UINT8
    ctypedef enum gbdt_layout:
        GBDT_ROW_MAJOR, GBDT_COLUMN_MAJOR
    ctypedef enum gbdt_output:
        GBDT_PREDICTION, GBDT_RAW
    ctypedef enum gbdt_column_kind:
        GBDT_COLUMN_NONE, GBDT_COLUMN_NUMERIC, GBDT_COLUMN_TIMESTAMP, GBDT_COLUMN_CATEGORICAL
        GBDT_COLUMN_ORDERED, GBDT_COLUMN_TEXT, GBDT_COLUMN_PARSED
    ctypedef enum gbdt_task:
        GBDT_REGRESSION, GBDT_CLASSIFICATION, GBDT_RANKING
    ctypedef enum gbdt_learner:
        GBDT_BOOSTING, GBDT_RANDOM_FOREST, GBDT_EXTRA_TREES

    ctypedef struct gbdt_table
    ctypedef struct gbdt_model
    ctypedef struct gbdt_row
    ctypedef struct gbdt_settings
    struct ArrowArrayStream

    ctypedef struct gbdt_error:
        char message[512]
    ctypedef struct gbdt_options:
        int threads
        int (*cancel)(void*) noexcept nogil
        void* context
    ctypedef struct gbdt_examples:
        const gbdt_table* table
        const double* labels
        size_t label_columns
        const char* const* text_labels
        const double* weights
        const double* offsets
        const int64_t* groups
        const int64_t* queries
    ctypedef void (*gbdt_loss)(
        size_t, size_t, const double*, const double*, double*, double*, void*) noexcept nogil

    gbdt_status gbdt_table_from_dense(
        const void*, gbdt_type, size_t, size_t, gbdt_layout, gbdt_table**, gbdt_error*)
    gbdt_status gbdt_table_from_csr(
        const int64_t*, const int32_t*, const void*, gbdt_type, size_t, size_t, gbdt_table**,
        gbdt_error*)
    gbdt_status gbdt_table_from_arrow(ArrowArrayStream*, gbdt_table**, gbdt_error*)
    gbdt_status gbdt_table_create(size_t, gbdt_table**, gbdt_error*)
    gbdt_status gbdt_table_add_numbers(
        gbdt_table*, const char*, const void*, gbdt_type, ptrdiff_t, gbdt_error*)
    gbdt_status gbdt_table_add_texts(gbdt_table*, const char*, const char* const*, gbdt_error*)
    size_t gbdt_table_rows(const gbdt_table*)
    void gbdt_table_free(gbdt_table*)

    gbdt_status gbdt_model_load(const char*, gbdt_model**, gbdt_error*)
    gbdt_status gbdt_model_from_bytes(const void*, size_t, gbdt_model**, gbdt_error*)
    gbdt_status gbdt_model_save(const gbdt_model*, const char*, gbdt_error*)
    gbdt_status gbdt_model_to_bytes(const gbdt_model*, void*, size_t, size_t*, gbdt_error*)
    gbdt_status gbdt_model_compile(const gbdt_model*, const gbdt_options*, gbdt_error*)
    size_t gbdt_model_rounds(const gbdt_model*)
    gbdt_status gbdt_model_slice(
        const gbdt_model*, size_t, size_t, size_t, gbdt_model**, gbdt_error*)
    void gbdt_model_free(gbdt_model*)
    size_t gbdt_model_columns(const gbdt_model*)
    const char* gbdt_model_column_name(const gbdt_model*, size_t)
    gbdt_column_kind gbdt_model_column_kind(const gbdt_model*, size_t)
    int gbdt_model_is_categorical(const gbdt_model*, size_t)
    gbdt_status gbdt_model_find_column(const gbdt_model*, const char*, size_t*, gbdt_error*)
    size_t gbdt_model_outputs(const gbdt_model*, gbdt_output)
    const char* gbdt_model_class(const gbdt_model*, size_t)
    int gbdt_model_takes_offset(const gbdt_model*)
    const char* gbdt_model_metadata(const gbdt_model*, const char*)
    gbdt_status gbdt_predict(
        const gbdt_model*, const gbdt_table*, gbdt_output, const double*, const gbdt_options*,
        double*, size_t, gbdt_error*)

    ctypedef enum gbdt_explanation:
        GBDT_SHAP_VALUES
        GBDT_INTERACTIONS
    gbdt_status gbdt_explain(
        const gbdt_model*, const gbdt_table*, const gbdt_table*, gbdt_explanation,
        const gbdt_options*, double*, size_t, gbdt_error*)
    gbdt_status gbdt_expected_scores(
        const gbdt_model*, const gbdt_table*, const gbdt_options*, double*, size_t, gbdt_error*)

    gbdt_status gbdt_row_create(const gbdt_model*, gbdt_row**, gbdt_error*)
    void gbdt_row_clear(gbdt_row*)
    void gbdt_row_free(gbdt_row*)
    gbdt_status gbdt_row_set_number(gbdt_row*, size_t, double, gbdt_error*)
    gbdt_status gbdt_row_set_integer(gbdt_row*, size_t, int64_t, gbdt_error*)
    gbdt_status gbdt_row_set_text(gbdt_row*, size_t, const char*, size_t, gbdt_error*)
    gbdt_status gbdt_row_set_doubles(gbdt_row*, const double*, size_t, gbdt_error*)
    gbdt_status gbdt_row_set_floats(gbdt_row*, const float*, size_t, gbdt_error*)
    gbdt_status gbdt_row_predict(
        gbdt_row*, gbdt_output, const double*, double*, size_t, gbdt_error*)

    gbdt_status gbdt_settings_create(gbdt_settings**, gbdt_error*)
    gbdt_status gbdt_settings_create_for_learner(gbdt_learner, gbdt_settings**, gbdt_error*)
    gbdt_status gbdt_settings_set(gbdt_settings*, const char*, const char*, gbdt_error*)
    gbdt_status gbdt_settings_set_loss(gbdt_settings*, gbdt_loss, void*, gbdt_error*)
    gbdt_status gbdt_settings_set_init_model(gbdt_settings*, const gbdt_model*, gbdt_error*)
    ctypedef struct gbdt_metric_value:
        const char* set_name
        const char* metric_name
        double value
    ctypedef int (*gbdt_round_callback)(size_t, const gbdt_metric_value*, size_t, void*) noexcept nogil
    gbdt_status gbdt_settings_add_eval_set(
        gbdt_settings*, const char*, const gbdt_examples*, gbdt_error*)
    gbdt_status gbdt_settings_set_round_callback(
        gbdt_settings*, gbdt_round_callback, void*, gbdt_error*)
    void gbdt_settings_free(gbdt_settings*)
    gbdt_status gbdt_model_refit_leaves(
        const gbdt_model*, const gbdt_examples*, double, const gbdt_settings*,
        const gbdt_options*, gbdt_model**, gbdt_error*)
    gbdt_status gbdt_train(
        gbdt_task, const gbdt_examples*, const gbdt_examples*, const gbdt_settings*,
        const gbdt_options*, gbdt_model**, gbdt_error*)
