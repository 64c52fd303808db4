// Fuzzes the C API's tables, parameters and training. Every trained model must save and load.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "gbdt/gbdt.hpp"
#include "params/boosting_parameters.hpp"

namespace {

// Plausible values, since validation rejects a random string before training starts.
const auto kParameterValues =
    std::to_array<const char*>({"1",          "2",        "3",          "7",
                                "300",        "0.5",      "0.01",       "1e300",
                                "-1",         "nan",      "None",       "True",
                                "False",      "auto",     "gradient",   "absolute_error",
                                "huber",      "quantile", "poisson",    "gamma",
                                "tweedie",    "gaussian", "cox",        "cross_entropy",
                                "[0.1, 0.9]", "[0]",      "[[0], [1]]", "{0: 1}",
                                "{'0': -1}",  "auc",      "mae",        "aft",
                                "extreme",    "pairwise", "map",        "map@2",
                                "linear",     "f1",       "rmsle"});

std::vector<double> consume_numbers(FuzzedDataProvider& provider, size_t count) {
  static constexpr std::array<double, 8> kSpecialValues{NAN, INFINITY, -INFINITY, -1,
                                                        0.5, 1e-320,   1e99,      -0.0};
  const auto limit = provider.PickValueInArray({2, 3, 40, 248});
  std::vector<double> values(count + 1);
  for (double& value : values) {
    const auto byte = provider.ConsumeIntegral<uint8_t>();
    value = byte >= 248 ? kSpecialValues[byte - 248] : byte % limit;
  }
  return values;
}

gbdt::Settings consume_settings(FuzzedDataProvider& provider) {
  gbdt::Settings settings;
  for (int count = provider.ConsumeIntegralInRange(0, 5); count > 0; --count) {
    gbdt::BoostingParameters parameters;
    const gbdt::ParameterSpecs specs = parameters.get_specs();
    const std::string name(
        specs[provider.ConsumeIntegralInRange<size_t>(0, specs.size() - 1)].name);
    std::string value = provider.ConsumeBool() ? provider.ConsumeRandomLengthString(30)
                                               : provider.PickValueInArray(kParameterValues);
    // A random path would create directories anywhere on the machine.
    if (name == "checkpoint_path") value = "'build/fuzz/checkpoints'";
    gbdt_settings_set(settings.get(), name.c_str(), value.c_str(), nullptr);
  }
  settings.set("n_estimators", "3");
  return settings;
}

void fuzz_training(FuzzedDataProvider& provider) {
  const auto row_count = provider.ConsumeIntegralInRange<size_t>(0, 120);
  const auto column_count = provider.ConsumeIntegralInRange<size_t>(0, 4);
  const auto task = provider.PickValueInArray({GBDT_REGRESSION, GBDT_CLASSIFICATION, GBDT_RANKING});
  const auto option_bits = provider.ConsumeIntegral<uint8_t>();
  const auto has_option = [&](int bit) { return ((option_bits >> bit) & 1) != 0; };
  const gbdt::Settings settings = consume_settings(provider);
  const std::vector<double> labels = consume_numbers(provider, 2 * row_count);
  const std::vector<double> values = consume_numbers(provider, row_count * column_count);
  const std::vector<double> weights = consume_numbers(provider, row_count);
  std::vector<int64_t> row_offsets{0};
  std::vector<int32_t> column_indices;
  for (size_t row = 0; row < row_count; ++row) {
    for (size_t c = 0; c < column_count && !provider.ConsumeBool(); ++c)
      column_indices.push_back(c + provider.ConsumeIntegral<int8_t>() / 64);
    row_offsets.push_back(std::ssize(column_indices));
  }
  const gbdt::Table table = has_option(0)
                                ? gbdt::Table(row_offsets.data(), column_indices.data(),
                                              values.data(), row_count, column_count)
                                : gbdt::Table(values.data(), row_count, column_count,
                                              has_option(1) ? GBDT_ROW_MAJOR : GBDT_COLUMN_MAJOR);
  const gbdt_examples examples{.table = table.get(),
                               .labels = labels.data(),
                               .label_columns = has_option(2) ? 2U : 1U,
                               .text_labels = nullptr,
                               .weights = has_option(3) ? weights.data() : nullptr,
                               .offsets = has_option(4) ? weights.data() : nullptr,
                               .groups = has_option(5) ? row_offsets.data() : nullptr,
                               .queries = task == GBDT_RANKING ? row_offsets.data() : nullptr};
  const gbdt::Model model =
      gbdt::Model::train(task, examples, settings, {}, has_option(6) ? &examples : nullptr);
  size_t size = 0;
  gbdt_model_to_bytes(model.get(), nullptr, 0, &size, nullptr);
  std::string bytes(size, '\0');
  gbdt_model* loaded_model = nullptr;
  if (gbdt_model_to_bytes(model.get(), bytes.data(), size, &size, nullptr) != GBDT_OK ||
      gbdt_model_from_bytes(bytes.data(), size, &loaded_model, nullptr) != GBDT_OK)
    std::abort();
  gbdt_model_free(loaded_model);
  model.predict(table);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider provider(data, size);
  try {
    fuzz_training(provider);
  } catch (const gbdt::Error& error) {
    if (error.status == GBDT_INTERNAL_ERROR) std::abort();
  }
  return 0;
}
