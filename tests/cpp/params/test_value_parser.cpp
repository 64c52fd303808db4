#include <doctest/doctest.h>

#include "params/value_parser.hpp"
#include "runtime/error.hpp"

namespace gbdt::testing {
namespace {

void check_parsed_value(const std::string& text, const ParameterValue& expected) {
  CAPTURE(text);
  CHECK((parse_parameter_value("name", text) == expected));
}

TEST_CASE("parse_parameter_value reads Python and JSON scalars") {
  check_parsed_value("None", kNone);
  check_parsed_value("null", kNone);
  check_parsed_value("True", true);
  check_parsed_value("false", false);
  check_parsed_value(" -12 ", int64_t{-12});
  check_parsed_value("1e-3", 0.001);
  check_parsed_value("ndcg@10", std::string("ndcg@10"));
  check_parsed_value("'12'", std::string("12"));
  check_parsed_value(R"("a \"b\"")", std::string(R"(a "b")"));
}

TEST_CASE("parse_parameter_value reads lists, nested lists and mappings") {
  const ScalarValue one = int64_t{1};
  const ScalarValue age = std::string("age");
  check_parsed_value("[]", ListValue{});
  check_parsed_value("[1, age,]", ListValue{.items = {{one}, {age}}});
  check_parsed_value("[[1, age], []]", ListValue{.items = {{one, age}, {}}, .is_nested = true});
  check_parsed_value("{'age': 1}", ListValue{.items = {{age, one}}, .is_nested = true});
}

TEST_CASE("parse_parameter_value names the parameter and the position of a syntax error") {
  for (const char* text : {"", "[1", "[1 2]", "'abc", "{a 1}", "[[[1]]]", "1 2", "'\\"})
    CHECK_THROWS_AS(parse_parameter_value("quantile", text), InputError);
  CHECK_THROWS_WITH(parse_parameter_value("quantile", "[1 2]"),
                    "quantile cannot be parsed at character 4 of [1 2]");
}

}  // namespace
}  // namespace gbdt::testing
