// The value of a category: a number or a string. Equal numbers are the same category, regardless of
// their input type.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace gbdt {

// A number is stored as the first alternative that represents it exactly.
using Category = std::variant<int64_t, uint64_t, double, std::string>;

inline Category make_category(uint64_t value) {
  if (value > std::numeric_limits<int64_t>::max()) return value;
  return static_cast<int64_t>(value);
}

// Returns nullopt for NaN.
inline std::optional<Category> make_category(double value) {
  if (std::isnan(value)) return std::nullopt;
  if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p64) return value;
  if (value < 0) return Category(static_cast<int64_t>(value));
  return make_category(static_cast<uint64_t>(value));
}

// A Category that does not own its string. Both types have the same ordering.
using CategoryView = std::variant<int64_t, uint64_t, double, std::string_view>;

inline CategoryView make_category_view(const Category& category) {
  return std::visit([](const auto& value) { return CategoryView(value); }, category);
}

inline Category copy_category(const CategoryView& category) {
  return std::visit(
      []<class T>(T value) -> Category {
        return std::conditional_t<std::is_arithmetic_v<T>, T, std::string>(value);
      },
      category);
}

inline bool is_string_category(const CategoryView& category) {
  return std::holds_alternative<std::string_view>(category);
}

// Returns NaN for a string.
inline double get_numeric_value(const CategoryView& category) {
  return std::visit(
      []<class T>(T value) {
        if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value);
        return std::numeric_limits<double>::quiet_NaN();
      },
      category);
}

}  // namespace gbdt
