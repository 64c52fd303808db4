#include <doctest/doctest.h>

#include <string>
#include <type_traits>

#include "runtime/error.hpp"

namespace gbdt::testing {
namespace {

static_assert(std::is_nothrow_copy_constructible_v<InputError>);

InputError catch_input_error_from_parts(const auto&... parts) {
  try {
    throw_input_error(parts...);
  } catch (const InputError& error) {
    return error;
  }
}

TEST_CASE("InputError: located parts are both text and fields") {
  const InputError error =
      catch_input_error_from_parts(ErrorArgument{"X"}, " has ", 0.5, " in ",
                                   ErrorColumn{2, "column 'c'"}, ", row ", ErrorRow{0});
  CHECK(std::string(error.what()) == "X has 0.5 in column 'c', row 0");
  CHECK((error.argument() == "X"));
  CHECK((error.row_index() == size_t{0}));
  CHECK((error.column_index() == size_t{2}));
}

TEST_CASE("InputError: plain text sets no field") {
  const InputError error = catch_input_error_from_parts("y is invalid in row ", 3);
  CHECK_FALSE(error.argument().has_value());
  CHECK_FALSE(error.row_index().has_value());
  CHECK_FALSE(error.column_index().has_value());
}

}  // namespace
}  // namespace gbdt::testing
