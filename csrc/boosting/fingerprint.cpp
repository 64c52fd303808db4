#include "boosting/fingerprint.hpp"

#include <bit>
#include <cstring>

#include "runtime/random.hpp"

namespace gbdt {
namespace {

template <class T>
void add_value(const T& value, Fingerprint& fingerprint);

template <class T>
void add_value(const std::optional<T>& value, Fingerprint& fingerprint) {
  fingerprint.add_integer(value.has_value());
  if (value) add_value(*value, fingerprint);
}

template <class... Types>
void add_value(const std::variant<Types...>& value, Fingerprint& fingerprint) {
  fingerprint.add_integer(value.index());
  std::visit([&](const auto& alternative) { add_value(alternative, fingerprint); }, value);
}

template <class T>
void add_value(const T& value, Fingerprint& fingerprint) {
  if constexpr (std::is_pointer_v<T>) {
    add_value(*value, fingerprint);
  } else if constexpr (std::is_arithmetic_v<T>) {
    fingerprint.add_values(std::span(&value, 1));
  } else if constexpr (std::is_same_v<T, ListValue>) {
    add_value(value.items, fingerprint);
  } else if constexpr (!std::is_same_v<T, std::monostate>) {
    fingerprint.add_integer(value.size());
    for (const auto& element : value) add_value(element, fingerprint);
  }
}

}  // namespace

void Fingerprint::add_integer(uint64_t integer) { value_ = derive_seed(value_, integer); }

void Fingerprint::add_bytes(std::string_view bytes) {
  add_integer(bytes.size());
  uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    add_integer(word);
  }
  for (const char byte : bytes) add_integer(static_cast<uint8_t>(byte));
}

void Fingerprint::add_columns(std::span<const Column> columns, size_t row_count) {
  add_integer(columns.size());
  for (const Column& column : columns) {
    for_each_value<double>(column, row_count, [&](size_t, double value) {
      add_integer(std::bit_cast<uint64_t>(value));
    });
  }
}

void Fingerprint::add_scores(const ScoreMatrix& scores, size_t row_count) {
  for (size_t k = 0; k < scores.output_count(); ++k)
    add_values(std::span(scores.data_at(k, 0), row_count));
}

void Fingerprint::add_features(std::span<const Feature> features) {
  for (const Feature& feature : features) {
    add_integer(feature.slot);
    add_integer(feature.column);
    add_integer(feature.is_categorical ? 1 : 0);
    add_values(std::span(feature.thresholds));
  }
}

void Fingerprint::add_matrix(const BinnedMatrix& matrix) {
  add_features(matrix.features());
  for (size_t feature = 0; feature < matrix.features().size(); ++feature) {
    const BinColumn& column = matrix.get_bin_column(feature);
    add_integer(column.default_bin);
    add_values(column.row_indices);
    add_values(
        std::span(column.bins, column.is_sparse ? column.row_indices.size() : matrix.row_count()));
  }
}

void Fingerprint::add_labels(const LabelInfo& label_info) {
  add_integer(label_info.class_count);
  add_columns(label_info.labels, label_info.row_count);
  add_columns(label_info.offsets, label_info.row_count);
  add_values(label_info.weights.span());
  add_values(std::span(label_info.query_groups.row_indices));
  add_values(std::span(label_info.query_groups.group_offsets));
}

void Fingerprint::add_parameters(BoostingParameters parameters) {
  parameters.n_jobs.reset();
  parameters.device.clear();
  parameters.time_limit.reset();
  parameters.checkpoint_path.reset();
  parameters.checkpoint_interval.reset();
  for (const ParameterSpec& spec : parameters.get_specs()) {
    add_value(spec.field, *this);
    if (spec.list_field != nullptr) add_value(spec.list_field, *this);
  }
}

}  // namespace gbdt
