/* libgbdt: trains and runs tree ensembles. C99, with no global state.
 *
 * A function that can fail returns a status and, if `error` is not NULL, writes a message to it. It
 * never terminates the process. Results are written to caller-provided buffers, and an output
 * handle is set to NULL on failure. Each *_free accepts NULL. Strings are UTF-8, and NaN is a
 * missing value.
 *
 * Any number of threads may share a gbdt_model, gbdt_table or gbdt_settings while no thread
 * modifies it. A gbdt_row must be used by one thread at a time. */
#ifndef GBDT_GBDT_H
#define GBDT_GBDT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif
/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C */

/* Incremented by any change that breaks programs built against an earlier header. */
#define GBDT_ABI_VERSION 1

/* The GBDT_ABI_VERSION of the library in use. */
int gbdt_abi_version(void);
/* The library's release version, such as "0.1.0". */
const char* gbdt_version(void);

typedef enum gbdt_status {
  GBDT_OK = 0,
  GBDT_INVALID_INPUT = 1, /* data, a parameter, a model or an argument */
  GBDT_OUT_OF_MEMORY = 2,
  GBDT_CANCELLED = 3,
  GBDT_TIMED_OUT = 4,    /* time_limit expired before the first round was complete */
  GBDT_SYSTEM_ERROR = 5, /* a file could not be read or written, or a GPU is unusable */
  GBDT_INTERNAL_ERROR = 6
} gbdt_status;

typedef struct gbdt_error {
  char message[512];
} gbdt_error;

/* Execution options for one call. NULL, or all zeros, uses only the calling thread. */
typedef struct gbdt_options {
  /* The maximum thread count, including the calling thread; -1 for every core available to the
   * process. The threads exit before the call returns. */
  int threads;
  /* If set, called on the calling thread about every 20 ms. A nonzero result cancels the call. */
  int (*cancel)(void* context);
  void* context;
} gbdt_options;

/* ---- Tables. Numeric buffers are borrowed and must outlive the table. Strings are copied. ---- */

typedef struct gbdt_table gbdt_table;
struct ArrowArrayStream;

typedef enum gbdt_type {
  GBDT_FLOAT64 = 0,
  GBDT_FLOAT32 = 1,
  GBDT_INT64 = 2,
  GBDT_INT32 = 3,
  GBDT_UINT8 = 4
} gbdt_type;

typedef enum gbdt_layout { GBDT_ROW_MAJOR = 0, GBDT_COLUMN_MAJOR = 1 } gbdt_layout;

/* Creates a table of unnamed columns, which a model matches by index. */
gbdt_status gbdt_table_from_dense(const void* values, gbdt_type type, size_t rows, size_t columns,
                                  gbdt_layout layout, gbdt_table** table, gbdt_error* error);

/* Compressed sparse rows: row i has the entries in [starts[i], starts[i + 1]), in any column order.
 * An absent entry is zero. */
gbdt_status gbdt_table_from_csr(const int64_t* starts, const int32_t* column_indices,
                                const void* values, gbdt_type type, size_t rows, size_t columns,
                                gbdt_table** table, gbdt_error* error);

/* Reads a stream of record batches to its end and releases it, even on failure. */
gbdt_status gbdt_table_from_arrow(struct ArrowArrayStream* stream, gbdt_table** table,
                                  gbdt_error* error);

/* Creates an empty table for gbdt_table_add_*. A model matches its columns by name. */
gbdt_status gbdt_table_create(size_t rows, gbdt_table** table, gbdt_error* error);
/* `stride` is the distance in bytes between consecutive values, or 0 if they are contiguous. */
gbdt_status gbdt_table_add_numbers(gbdt_table* table, const char* name, const void* values,
                                   gbdt_type type, ptrdiff_t stride, gbdt_error* error);
/* Adds a string column. A NULL element of `texts` is a missing value. */
gbdt_status gbdt_table_add_texts(gbdt_table* table, const char* name, const char* const* texts,
                                 gbdt_error* error);

size_t gbdt_table_rows(const gbdt_table* table);
void gbdt_table_free(gbdt_table* table);

/* ---- Models. They are immutable. A returned string is valid until the model is freed. ---- */

typedef struct gbdt_model gbdt_model;

typedef enum gbdt_output {
  GBDT_PREDICTION = 0, /* for a classifier, the probability of each class */
  GBDT_RAW = 1         /* the scores before the link function */
} gbdt_output;

typedef enum gbdt_column_kind {
  GBDT_COLUMN_NONE = 0,        /* there is no such column */
  GBDT_COLUMN_NUMERIC = 1,     /* takes numbers, and durations as seconds */
  GBDT_COLUMN_TIMESTAMP = 2,   /* takes seconds since 1970 in UTC */
  GBDT_COLUMN_CATEGORICAL = 3, /* takes a category's value: text or a number, as in training */
  GBDT_COLUMN_ORDERED = 4,     /* the same, for ordered categories */
  GBDT_COLUMN_TEXT = 5,        /* takes free text or an identifier */
  GBDT_COLUMN_PARSED = 6       /* takes a number or a date as text, or as a number */
} gbdt_column_kind;

gbdt_status gbdt_model_load(const char* path, gbdt_model** model, gbdt_error* error);
gbdt_status gbdt_model_from_bytes(const void* bytes, size_t size, gbdt_model** model,
                                  gbdt_error* error);
/* Replaces the file atomically: on failure, an existing file is unchanged. */
gbdt_status gbdt_model_save(const gbdt_model* model, const char* path, gbdt_error* error);
/* Sets `*size` to the serialized size, and writes the model to `bytes` unless that is NULL. */
gbdt_status gbdt_model_to_bytes(const gbdt_model* model, void* bytes, size_t capacity, size_t* size,
                                gbdt_error* error);
/* Builds the prediction engines for tables and for single rows, which are otherwise built on first
 * use. It is optional and idempotent, changes no prediction, and may run while other threads use
 * the model. */
gbdt_status gbdt_model_compile(const gbdt_model* model, const gbdt_options* options,
                               gbdt_error* error);
/* The number of boosting rounds, or of a forest's trees. It is 0 for a stack. */
size_t gbdt_model_rounds(const gbdt_model* model);
/* Creates an independent model from the rounds begin, begin + step, ... that are below `end`. To
 * predict with the first n rounds, pass 0, n and 1. */
gbdt_status gbdt_model_slice(const gbdt_model* model, size_t begin, size_t end, size_t step,
                             gbdt_model** sliced, gbdt_error* error);
void gbdt_model_free(gbdt_model* model);

size_t gbdt_model_columns(const gbdt_model* model);
/* NULL if there is no such column, or the model was trained without names. */
const char* gbdt_model_column_name(const gbdt_model* model, size_t column);
gbdt_column_kind gbdt_model_column_kind(const gbdt_model* model, size_t column);
/* Whether the column had strings or categories in training: GBDT_COLUMN_CATEGORICAL or a later
 * kind. */
int gbdt_model_is_categorical(const gbdt_model* model, size_t column);
gbdt_status gbdt_model_find_column(const gbdt_model* model, const char* name, size_t* column,
                                   gbdt_error* error);
/* The number of output values per row. */
size_t gbdt_model_outputs(const gbdt_model* model, gbdt_output output);
/* The class whose probability is at `index`, as text; NULL if there is none. */
const char* gbdt_model_class(const gbdt_model* model, size_t index);
int gbdt_model_takes_offset(const gbdt_model* model);
/* NULL if the model has no such entry. */
const char* gbdt_model_metadata(const gbdt_model* model, const char* name);

/* Writes gbdt_model_outputs() values per row to `out`, a buffer of `capacity` doubles. `offsets`
 * has one value per row and raw score if gbdt_model_takes_offset(), and is otherwise NULL. */
gbdt_status gbdt_predict(const gbdt_model* model, const gbdt_table* table, gbdt_output output,
                         const double* offsets, const gbdt_options* options, double* out,
                         size_t capacity, gbdt_error* error);

/* ---- Explanations. `background` is NULL, or the reference rows for interventional SHAP. ---- */

typedef enum gbdt_explanation {
  GBDT_SHAP_VALUES = 0, /* shape (rows, columns, raw scores) */
  GBDT_INTERACTIONS = 1 /* shape (rows, columns, columns, raw scores) */
} gbdt_explanation;

gbdt_status gbdt_explain(const gbdt_model* model, const gbdt_table* table,
                         const gbdt_table* background, gbdt_explanation explanation,
                         const gbdt_options* options, double* out, size_t capacity,
                         gbdt_error* error);
/* Writes the expected value of each raw score. A row's raw score is the sum of this value, the
 * row's SHAP values and any offset. */
gbdt_status gbdt_expected_scores(const gbdt_model* model, const gbdt_table* background,
                                 const gbdt_options* options, double* out, size_t capacity,
                                 gbdt_error* error);

/* ---- Single rows. After gbdt_row_create, no successful call locks or allocates. ---- */

typedef struct gbdt_row gbdt_row;

/* Every column starts as missing, and keeps its value until it is set again. The row may outlive
 * the model's handle. */
gbdt_status gbdt_row_create(const gbdt_model* model, gbdt_row** row, gbdt_error* error);
void gbdt_row_clear(gbdt_row* row);
void gbdt_row_free(gbdt_row* row);

/* Each setter takes the unencoded value, also for a categorical column. */
gbdt_status gbdt_row_set_number(gbdt_row* row, size_t column, double value, gbdt_error* error);
gbdt_status gbdt_row_set_integer(gbdt_row* row, size_t column, int64_t value, gbdt_error* error);
/* `text` has `size` bytes and need not be NUL-terminated. NULL is a missing value. */
gbdt_status gbdt_row_set_text(gbdt_row* row, size_t column, const char* text, size_t size,
                              gbdt_error* error);
/* These set every column. `count` must equal gbdt_model_columns(). */
gbdt_status gbdt_row_set_doubles(gbdt_row* row, const double* values, size_t count,
                                 gbdt_error* error);
gbdt_status gbdt_row_set_floats(gbdt_row* row, const float* values, size_t count,
                                gbdt_error* error);

/* As gbdt_predict, with bitwise identical results. */
gbdt_status gbdt_row_predict(gbdt_row* row, gbdt_output output, const double* offsets, double* out,
                             size_t capacity, gbdt_error* error);

/* ---- Training ---- */

typedef struct gbdt_settings gbdt_settings;

typedef enum gbdt_task { GBDT_REGRESSION = 0, GBDT_CLASSIFICATION = 1, GBDT_RANKING = 2 } gbdt_task;

typedef enum gbdt_learner {
  GBDT_BOOSTING = 0,
  GBDT_RANDOM_FOREST = 1,
  GBDT_EXTRA_TREES = 2
} gbdt_learner;

/* A training or validation set. Unused fields must be zero. */
typedef struct gbdt_examples {
  const gbdt_table* table;
  const double* labels;           /* `label_columns` values per row */
  size_t label_columns;           /* 0 means 1 */
  const char* const* text_labels; /* class names, instead of `labels` */
  const double* weights;
  const double* offsets;  /* one per row */
  const int64_t* groups;  /* group ids: a validation split keeps each group together */
  const int64_t* queries; /* query ids, for ranking */
} gbdt_examples;

/* Computes the gradients and hessians of a custom loss for a block of rows. Each array is
 * column-major, with `rows` values per label column or output. It is called concurrently. */
typedef void (*gbdt_loss)(size_t rows, size_t outputs, const double* labels, const double* raw,
                          double* gradients, double* hessians, void* context);

typedef struct gbdt_metric_value {
  const char* set_name; /* "training", "validation" or the name of an evaluation set */
  const char* metric_name;
  double value;
} gbdt_metric_value;

/* Receives the latest metrics after each round, on the calling thread. They are valid during the
 * call. A nonzero result stops training, which keeps the completed rounds or the best one. */
typedef int (*gbdt_round_callback)(size_t round_count, const gbdt_metric_value* metrics,
                                   size_t metric_count, void* context);

/* Creates settings for GBDT_BOOSTING. */
gbdt_status gbdt_settings_create(gbdt_settings** settings, gbdt_error* error);
gbdt_status gbdt_settings_create_for_learner(gbdt_learner learner, gbdt_settings** settings,
                                             gbdt_error* error);
/* `name` is a parameter of the Python estimators. `value` is a Python or JSON literal, such as
 * "200", "None", "[0.1, 0.9]" or "{'age': 1}"; a single word needs no quotes. */
gbdt_status gbdt_settings_set(gbdt_settings* settings, const char* name, const char* value,
                              gbdt_error* error);
gbdt_status gbdt_settings_set_loss(gbdt_settings* settings, gbdt_loss loss, void* context,
                                   gbdt_error* error);
/* Makes gbdt_train add n_estimators rounds to `model`, or start a new model if it is NULL. The
 * settings may outlive the model's handle. */
gbdt_status gbdt_settings_set_init_model(gbdt_settings* settings, const gbdt_model* model,
                                         gbdt_error* error);
/* Adds a set whose metrics reach the round callback and the log, and do not affect the model. The
 * table and the arrays of `examples` must stay valid while `settings` is used for training. */
gbdt_status gbdt_settings_add_eval_set(gbdt_settings* settings, const char* name,
                                       const gbdt_examples* examples, gbdt_error* error);
/* A NULL `callback` removes the previous one. */
gbdt_status gbdt_settings_set_round_callback(gbdt_settings* settings, gbdt_round_callback callback,
                                             void* context, gbdt_error* error);
void gbdt_settings_free(gbdt_settings* settings);

/* Trains the learner of `settings`, by default gradient boosting. `validation`, `settings` and
 * `options` may be NULL. A forest takes no validation set, offsets or queries. */
gbdt_status gbdt_train(gbdt_task task, const gbdt_examples* training,
                       const gbdt_examples* validation, const gbdt_settings* settings,
                       const gbdt_options* options, gbdt_model** model, gbdt_error* error);

/* Creates a copy of a boosted `model` whose leaf values are `decay` times the old values, plus
 * 1 - `decay` times those that fit `examples`. `settings` supplies learning_rate, unless automatic
 * mode trained the model, and the penalties. `settings` and `options` may be NULL. */
gbdt_status gbdt_model_refit_leaves(const gbdt_model* model, const gbdt_examples* examples,
                                    double decay, const gbdt_settings* settings,
                                    const gbdt_options* options, gbdt_model** refitted_model,
                                    gbdt_error* error);

/* NOLINTEND(modernize-use-using, performance-enum-size) */
#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
