// Predicts one row at a time from unencoded values. After construction it takes no lock and
// allocates only to report an error. Each thread needs a separate instance.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "predict/predictor.hpp"

namespace gbdt {

class RowPredictor {
 public:
  // `predictor` must outlive this object. Every column is initially missing.
  explicit RowPredictor(const Predictor& predictor);

  const Model& model() const { return model_; }

  // A column keeps its value until it is set again. NaN is missing. Throws InputError for a string
  // in a column that was numeric in training, and vice versa.
  void set_value(size_t column, double value) {
    if (needs_encoding_[column] != 0) {
      set_category(column, value);
    } else {
      slots_.get_values(0)[column] = value;
    }
  }
  void set_value(size_t column, const CategoryView& value);
  // Sets every column from values of type T that are `stride` bytes apart.
  template <class T>
  void set_values(const void* values, ptrdiff_t stride) {
    for (ptrdiff_t column = 0; column < std::ssize(needs_encoding_); ++column) {
      T value;
      std::memcpy(&value, static_cast<const std::byte*>(values) + column * stride, sizeof value);
      set_value(column, value);
    }
  }
  // Sets every column to missing.
  void clear();

  // The result is valid until the next call.
  std::span<const double> predict(OutputKind output_kind, std::span<const double> offsets = {});

 private:
  struct EngineState {
    const RowEngine* engine;
    std::unique_ptr<RowEngine::Scratch> scratch;
  };

  void set_category(size_t column, double value);

  const Model& model_;
  std::vector<uint8_t> needs_encoding_;  // by column: ColumnSchema::needs_encoding
  std::map<ColumnIndex, std::shared_ptr<NgramLists>> ngrams_;  // one list per text column
  // The lists of ngrams_, in the read-only form that slots_ refers to.
  std::unique_ptr<TextColumns> text_columns_ = std::make_unique<TextColumns>();
  SlotBuffer slots_;
  std::vector<EngineState> engines_;  // one per ensemble node, in node order
  std::vector<Column> offset_columns_;
};

}  // namespace gbdt
