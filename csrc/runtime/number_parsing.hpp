// std::from_chars for every standard library. libc++ lacks the overload for double before version
// 20, and on macOS before 26.
#pragma once

#include <charconv>
#include <type_traits>

#if !defined(_LIBCPP_VERSION) || (_LIBCPP_VERSION >= 200000 && !defined(__APPLE__))
#define GBDT_HAS_DOUBLE_FROM_CHARS
#endif

namespace gbdt {

// Has the syntax, rounding and errors of std::from_chars, in any locale. It is slower.
std::from_chars_result parse_double_with_strtod(const char* begin, const char* end, double& value);

template <class Number>
std::from_chars_result parse_chars(const char* begin, const char* end, Number& value) {
#ifndef GBDT_HAS_DOUBLE_FROM_CHARS
  if constexpr (std::is_same_v<Number, double>)
    return parse_double_with_strtod(begin, end, value);
  else
#endif
    return std::from_chars(begin, end, value);
}

}  // namespace gbdt
