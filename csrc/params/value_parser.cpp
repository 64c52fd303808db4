#include "params/value_parser.hpp"

#include "runtime/error.hpp"
#include "runtime/number_parsing.hpp"

namespace gbdt {
namespace {

class ValueParser {
 public:
  ValueParser(std::string_view parameter_name, std::string_view text)
      : parameter_name_(parameter_name), text_(text), remaining_(text) {}

  ParameterValue parse_value() {
    ParameterValue value;
    if (try_consume('[')) {
      value = parse_list();
    } else if (try_consume('{')) {
      value = parse_mapping();
    } else {
      value = std::visit([](const auto& scalar) { return ParameterValue(scalar); }, parse_scalar());
    }
    require_syntax(remaining_.find_first_not_of(kWhitespace) == std::string_view::npos);
    return value;
  }

 private:
  static constexpr std::string_view kWhitespace = " \t\r\n";

  void require_syntax(bool is_valid) const {
    if (is_valid) return;
    throw_input_error(ErrorArgument{parameter_name_}, " cannot be parsed at character ",
                      text_.size() - remaining_.size() + 1, " of ", text_);
  }

  // Skips whitespace, then consumes the next character if it is `expected`.
  bool try_consume(char expected) {
    remaining_.remove_prefix(
        std::min(remaining_.find_first_not_of(kWhitespace), remaining_.size()));
    if (!remaining_.starts_with(expected)) return false;
    remaining_.remove_prefix(1);
    return true;
  }

  // Calls parse_item() for each comma-separated item, and consumes `closing_bracket`.
  template <class ParseItem>
  void parse_items(char closing_bracket, const ParseItem& parse_item) {
    while (!try_consume(closing_bracket)) {
      parse_item();
      if (!try_consume(',')) {
        require_syntax(try_consume(closing_bracket));
        return;
      }
    }
  }

  ListValue parse_list() {
    ListValue list;
    parse_items(']', [&] {
      std::vector<ScalarValue>& item = list.items.emplace_back();
      if (try_consume('[')) {
        list.is_nested = true;
        parse_items(']', [&] { item.push_back(parse_scalar()); });
      } else {
        item.push_back(parse_scalar());
      }
    });
    return list;
  }

  ListValue parse_mapping() {
    ListValue mapping{.items = {}, .is_nested = true};
    parse_items('}', [&] {
      const ScalarValue key = parse_scalar();
      require_syntax(try_consume(':'));
      mapping.items.push_back({key, parse_scalar()});
    });
    return mapping;
  }

  std::string parse_quoted_string(char quote) {
    std::string result;
    for (; !remaining_.starts_with(quote); remaining_.remove_prefix(1)) {
      if (remaining_.starts_with('\\')) {
        remaining_.remove_prefix(1);
        require_syntax(remaining_.find_first_of("\\'\"") == 0);
      }
      require_syntax(!remaining_.empty());
      result += remaining_[0];
    }
    remaining_.remove_prefix(1);
    return result;
  }

  template <class T>
  static bool try_parse_number(std::string_view token, T& number) {
    const auto [end, error] = parse_chars(token.data(), token.data() + token.size(), number);
    return error == std::errc() && end == token.data() + token.size();
  }

  ScalarValue parse_scalar() {
    for (const char quote : {'\'', '"'}) {
      if (try_consume(quote)) return parse_quoted_string(quote);
    }
    const std::string_view token = remaining_.substr(0, remaining_.find_first_of(" \t\r\n,:[]{}"));
    require_syntax(!token.empty());
    remaining_.remove_prefix(token.size());
    if (token == "None" || token == "null") return {};
    if (token == "True" || token == "true") return true;
    if (token == "False" || token == "false") return false;
    if (int64_t integer = 0; try_parse_number(token, integer)) return integer;
    if (double number = 0; try_parse_number(token, number)) return number;
    return std::string(token);
  }

  std::string_view parameter_name_;
  std::string_view text_;
  std::string_view remaining_;
};

}  // namespace

ParameterValue parse_parameter_value(std::string_view parameter_name, std::string_view text) {
  return ValueParser(parameter_name, text).parse_value();
}

}  // namespace gbdt
