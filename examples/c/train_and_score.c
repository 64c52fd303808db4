/* Trains a classifier on a table with a string column, saves it, loads it and scores one raw row.
 */
#include <gbdt/gbdt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRowCount = 1000 };

static gbdt_error error;

static void check_status(gbdt_status status) {
  if (status == GBDT_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(EXIT_FAILURE);
}

/* Customers leave if they pay by the month and joined less than a year ago. */
static void train_model(const char* path) {
  static const char* const plan_names[] = {"monthly", "yearly", "lifetime"};
  static double months[kRowCount];
  static const char* plans[kRowCount];
  static const char* outcomes[kRowCount];
  gbdt_table* table = NULL;
  gbdt_settings* settings = NULL;
  gbdt_model* model = NULL;
  gbdt_examples examples = {0};

  for (int i = 0; i < kRowCount; ++i) {
    months[i] = i % 40;
    plans[i] = plan_names[i % 3];
    outcomes[i] = i % 3 == 0 && months[i] < 12 ? "leaves" : "stays";
  }
  check_status(gbdt_table_create(kRowCount, &table, &error));
  check_status(gbdt_table_add_numbers(table, "months", months, GBDT_FLOAT64, 0, &error));
  check_status(gbdt_table_add_texts(table, "plan", plans, &error));
  examples.table = table;
  examples.text_labels = outcomes;

  check_status(gbdt_settings_create(&settings, &error));
  check_status(gbdt_settings_set(settings, "n_estimators", "50", &error));
  check_status(gbdt_train(GBDT_CLASSIFICATION, &examples, NULL, settings, NULL, &model, &error));
  check_status(gbdt_model_save(model, path, &error));

  gbdt_model_free(model);
  gbdt_settings_free(settings);
  gbdt_table_free(table);
}

static void score_row(const char* path, double months, const char* plan) {
  gbdt_model* model = NULL;
  gbdt_row* row = NULL;
  size_t column = 0;
  double probabilities[2];

  check_status(gbdt_model_load(path, &model, &error));
  check_status(gbdt_row_create(model, &row, &error));
  check_status(gbdt_model_find_column(model, "months", &column, &error));
  check_status(gbdt_row_set_number(row, column, months, &error));
  check_status(gbdt_model_find_column(model, "plan", &column, &error));
  check_status(gbdt_row_set_text(row, column, plan, strlen(plan), &error));
  check_status(gbdt_row_predict(row, GBDT_PREDICTION, NULL, probabilities, 2, &error));
  printf("%s for %g months: %s\n", plan, months,
         gbdt_model_class(model, probabilities[1] > probabilities[0]));

  gbdt_row_free(row);
  gbdt_model_free(model);
}

int main(int argc, char** argv) {
  if (argc != 2 || gbdt_abi_version() != GBDT_ABI_VERSION) {
    fprintf(stderr, "usage: %s MODEL, with libgbdt of ABI version %d\n", argv[0], GBDT_ABI_VERSION);
    return EXIT_FAILURE;
  }
  train_model(argv[1]);
  score_row(argv[1], 5, "monthly");
  score_row(argv[1], 5, "yearly");
  return EXIT_SUCCESS;
}
