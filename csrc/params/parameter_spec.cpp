#include "params/parameter_spec.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/error.hpp"

namespace gbdt {
namespace {

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// Returns the value that resets an optional parameter: "auto" or None.
ParameterValue get_unset_value(const ParameterSpec& spec) {
  return std::holds_alternative<std::string>(spec.default_value) ? spec.default_value : kNone;
}

std::string format_literal(std::monostate /*none*/) { return "None"; }
std::string format_literal(bool value) { return value ? "True" : "False"; }
std::string format_literal(int64_t value) { return concat(value); }
std::string format_literal(const std::string& value) { return concat("'", value, "'"); }
std::string format_literal(const ListValue& /*list*/) { return "a list"; }
std::string format_literal(double value) {
  const std::string text = concat(value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

bool is_in_range(const ParameterSpec::Range& range, double value) {
  return (range.brackets[0] == '[' ? value >= range.low : value > range.low) &&
         (range.brackets[1] == ']' ? value <= range.high : value < range.high);
}

// Returns whether `spec` allows `value`. May modify `field` even if it returns false.
template <class T>
bool try_assign(const ParameterSpec& spec, const ParameterValue& value, T& field) {
  if constexpr (std::is_same_v<T, ParameterValue>) {
    field = value;
    return true;
  } else if constexpr (kIsOptional<T>) {
    field.reset();
    if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
      if (spec.choices == "None" && value == ParameterValue())
        return try_assign(spec, static_cast<int64_t>(spec.range.high), field);
    }
    return value == get_unset_value(spec) || try_assign(spec, value, field.emplace());
  } else {
    if (const T* typed_value = std::get_if<T>(&value)) {
      field = *typed_value;
    } else if (std::is_same_v<T, double> && std::holds_alternative<int64_t>(value)) {
      return try_assign(spec, static_cast<double>(std::get<int64_t>(value)), field);
    } else {
      return false;
    }
    if constexpr (std::is_same_v<T, std::string>) {
      return spec.choices.empty() ||
             concat(' ', spec.choices, ' ').find(concat(' ', field, ' ')) != std::string::npos;
    } else {
      return std::is_same_v<T, bool> || is_in_range(spec.range, static_cast<double>(field));
    }
  }
}

std::string format_bound(double bound) {
  const bool is_integer = bound == std::trunc(bound) && !std::isinf(bound);
  return is_integer ? concat(std::llround(bound)) : concat(bound);
}

template <class T>
std::string describe_values(const ParameterSpec& spec) {
  if constexpr (std::is_same_v<T, ParameterValue>) {
    return std::string(spec.choices);
  } else if constexpr (kIsOptional<T>) {
    return concat(describe_values<typename T::value_type>(spec),
                  spec.choices == "None" ? ", None or " : " or ",
                  format_value(get_unset_value(spec)));
  } else if constexpr (std::is_same_v<T, bool>) {
    return "True, False";
  } else if constexpr (std::is_same_v<T, std::string>) {
    std::string choices;
    for (const char character : spec.choices)
      choices += character == ' ' ? "' or '" : std::string(1, character);
    return format_literal(choices);
  } else {
    const ParameterSpec::Range& range = spec.range;
    return concat(std::is_same_v<T, double> ? "a number in " : "an integer in ", range.brackets[0],
                  format_bound(range.low), ", ", format_bound(range.high), range.brackets[1]);
  }
}

std::vector<double> parse_number_list(const ParameterSpec& spec, const ParameterValue& list) {
  std::vector<double> numbers;
  for (const ScalarValue& scalar : get_scalar_values(list, spec.name)) {
    const ParameterValue element =
        std::visit([](const auto& alternative) { return ParameterValue(alternative); }, scalar);
    if (!try_assign(spec, element, numbers.emplace_back())) {
      throw_input_error(ErrorArgument{spec.name}, " has ", format_value(element), " at index ",
                        numbers.size() - 1, ", but each element must be ",
                        describe_values<double>(spec));
    }
  }
  if (numbers.empty()) throw_input_error(ErrorArgument{spec.name}, " must not be an empty list");
  return numbers;
}

void assign_field(const ParameterSpec& spec, const ParameterValue& value) {
  std::visit(
      [&](auto* field) {
        auto new_value = *field;
        if (!try_assign(spec, value, new_value)) {
          throw_input_error(ErrorArgument{spec.name}, " must be ", spec.describe_allowed_values(),
                            ", not ", format_value(value));
        }
        *field = std::move(new_value);
      },
      spec.field);
}

}  // namespace

std::string format_value(const ParameterValue& value) {
  return std::visit([](const auto& alternative) { return format_literal(alternative); }, value);
}

std::string format_value(const ScalarValue& value) {
  return std::visit([](const auto& alternative) { return format_literal(alternative); }, value);
}

std::vector<ScalarValue> get_scalar_values(const ParameterValue& value,
                                           std::string_view parameter_name) {
  std::vector<ScalarValue> scalars;
  std::visit(
      [&]<class T>(const T& alternative) {
        if constexpr (std::is_same_v<T, ListValue>) {
          if (alternative.is_nested)
            throw_input_error(ErrorArgument{parameter_name}, " must be a flat list");
          for (const std::vector<ScalarValue>& item : alternative.items)
            scalars.push_back(item.at(0));
        } else if constexpr (!std::is_same_v<T, std::monostate>) {
          scalars.emplace_back(alternative);
        }
      },
      value);
  return scalars;
}

std::string ParameterSpec::describe_allowed_values() const {
  if (!allowed_values.empty()) return std::string(allowed_values);
  return std::visit([this]<class T>(T* /*field*/) { return describe_values<T>(*this); }, field);
}

void set_parameter(const ParameterSpecs& specs, std::string_view name,
                   const ParameterValue& value) {
  const auto spec = std::ranges::find(specs, name, &ParameterSpec::name);
  if (spec == specs.end()) {
    std::vector<std::string> valid_names;
    valid_names.reserve(specs.size());
    for (const ParameterSpec& valid_spec : specs) valid_names.emplace_back(valid_spec.name);
    throw_input_error(format_unknown_parameter_error(name, valid_names));
  }
  std::vector<double> numbers;
  if (spec->list_field != nullptr && std::holds_alternative<ListValue>(value))
    numbers = parse_number_list(*spec, value);
  assign_field(*spec, numbers.empty() ? value : numbers.front());
  if (spec->list_field != nullptr) *spec->list_field = std::move(numbers);
}

void set_default_parameters(const ParameterSpecs& specs) {
  for (const ParameterSpec& spec : specs)
    std::visit([&](auto* field) { try_assign(spec, spec.default_value, *field); }, spec.field);
}

}  // namespace gbdt
