// Dynamically typed parameter values, and the specs that declare each parameter's type, default and
// range. Validation, the bindings, the command line and the reference page all read the specs.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gbdt {

// std::monostate is None.
using ScalarValue = std::variant<std::monostate, bool, int64_t, double, std::string>;

// A flat list has one scalar in each item. A list of lists is nested, and so is a mapping, whose
// items are {key, value}.
struct ListValue {
  std::vector<std::vector<ScalarValue>> items;
  bool is_nested = false;

  bool operator==(const ListValue&) const = default;
};

// A value as the user passed it, before validation.
using ParameterValue = std::variant<std::monostate, bool, int64_t, double, std::string, ListValue>;

// Formats a scalar as a Python literal, for error messages.
std::string format_value(const ParameterValue& value);
std::string format_value(const ScalarValue& value);

// Returns the elements of a flat list, a scalar as one element, and no element for None.
std::vector<ScalarValue> get_scalar_values(const ParameterValue& value,
                                           std::string_view parameter_name);

struct ParameterSpec {
  template <class... Types>
  using FieldPointer = std::variant<ParameterValue*, Types*..., std::optional<Types>*...>;

  struct Range {
    double low = 0;
    double high = 0;
    std::string_view brackets = "[]";  // interval notation: closed or open at each end
  };

  std::string_view name;
  // An empty optional means "auto" if that is `default_value`, and None otherwise.
  FieldPointer<bool, int64_t, double, std::string> field;
  ParameterValue default_value;
  Range range;
  std::string_view description;
  // For a string field, the valid values, separated by spaces. For a ParameterValue field, a
  // description of the valid forms, which the code that parses the field checks. For an integer
  // field, "None" if None means `range.high`.
  std::string_view choices{};
  // If not empty, replaces the description of the allowed values that is derived from the field.
  std::string_view allowed_values{};
  // If not null, the parameter also accepts a non-empty list of numbers in `range`. The list is
  // stored here, and its first element in `field`.
  std::vector<double>* list_field = nullptr;

  std::string describe_allowed_values() const;
};

using ParameterSpecs = std::vector<ParameterSpec>;

inline constexpr double kNoUpperBound = std::numeric_limits<double>::infinity();
inline constexpr ParameterSpec::Range kNonNegativeRange{0, kNoUpperBound, "[)"};
inline constexpr ParameterSpec::Range kPositiveRange{0, kNoUpperBound, "()"};
inline constexpr ParameterSpec::Range kAtLeastOneRange{1, kNoUpperBound, "[)"};
inline constexpr ParameterSpec::Range kFractionRange{0, 1, "(]"};
inline constexpr std::monostate kNone;

// Throws InputError for an unknown name, a wrong type or a value out of range.
void set_parameter(const ParameterSpecs& specs, std::string_view name, const ParameterValue& value);
void set_default_parameters(const ParameterSpecs& specs);

// Returns the error message for a `name` that is not in `valid_names`. It suggests a valid name if
// `name` is a typo or belongs to another library.
std::string format_unknown_parameter_error(std::string_view name,
                                           std::span<const std::string> valid_names);

}  // namespace gbdt
