// The statistics from which a column's kind is inferred. Profiles merge in any order, so a table, a
// stream and the workers of a cluster reach the same decision from the same rows.
#pragma once

#include <set>

#include "data/column_scan.hpp"
#include "distributed/wire_format.hpp"

namespace gbdt {

void write_category(const Category& category, MessageWriter& writer);
Category read_category(MessageReader& reader);

class ColumnProfile {
 public:
  ColumnProfile() = default;
  // `column_schema` is from make_initial_schema. The magnitudes of untyped numbers are measured
  // only if `is_named`.
  ColumnProfile(const ColumnScan& scan, const ColumnSchema& column_schema, bool is_named,
                ThreadPool& pool);

  void merge(const ColumnProfile& other);

  // Completes `column` of an initial `schema`, except for its `categories`.
  void infer_column_schema(Schema& schema, size_t column) const;

  void serialize(MessageWriter& writer) const;
  static ColumnProfile deserialize(MessageReader& reader);

 private:
  static constexpr size_t kFormatCount =
      static_cast<size_t>(StringFormat::decimal_comma_number) + 1;

  struct FormatStatistics {
    bool matches_all = true;
    MagnitudeRange magnitudes;
  };

  // The counts exclude strings that denote a missing value, such as "NA".
  struct Statistics {
    uint32_t type_mask = 0;  // a bit for each ValueType that some value has
    bool is_always_categorical = true;
    bool has_categorical_type = false;
    bool has_numeric_values = false;  // in a batch in which the column is not categorical
    bool has_categories = false;
    bool has_unordered_categories = false;
    uint64_t value_count = 0;
    uint64_t half_word_count = 0;
    uint64_t min_digit_count = UINT64_MAX;  // a value that is not all digits counts as 0
    uint64_t max_digit_count = 0;
    uint64_t trailing_zero_count = 0;    // of the values that end in 0
    int32_t min_utc_offset = INT32_MAX;  // of date strings
    MagnitudeRange magnitudes;           // of the numeric values
    std::array<FormatStatistics, kFormatCount> formats;
  };

  void add_numbers(const ColumnScan& scan, bool needs_magnitudes);
  void add_number(double value);
  void add_string(std::string_view text, size_t row_count);
  void add_category_order(const Dictionary& dictionary);
  void add_hash(uint64_t hash);
  void add_type(ValueType type) { statistics_.type_mask |= 1U << static_cast<int>(type); }
  bool has_type(ValueType type) const {
    return (statistics_.type_mask >> static_cast<int>(type) & 1) != 0;
  }

  double estimate_distinct_count() const;
  ValueType infer_type(const ErrorColumn& error_column) const;
  bool has_repeated_labels() const;
  StringFormat infer_string_format() const;
  bool is_free_text_or_identifier() const;
  void infer_kind(ColumnSchema& column_schema, const ErrorColumn& error_column) const;

  Statistics statistics_;
  std::string time_zone_;
  std::set<uint64_t> smallest_hashes_;  // of the distinct values: a k-minimum-values sketch
  // Adjacent ordered categories. The first category of each dictionary is paired with itself.
  std::set<std::pair<Category, Category>> order_edges_;
};

}  // namespace gbdt
