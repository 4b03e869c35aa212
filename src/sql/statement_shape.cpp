#include "sql/statement_shape.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

using Tokens = std::span<const Token>;
using Words = std::initializer_list<std::string_view>;

bool is_any(const Token& token, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

bool is_name(const Token& token) {
  return token.kind == Token::Kind::word || token.kind == Token::Kind::quoted_name;
}

/// Nothing for a number that no parameter stands for, such as `1e3`.
std::optional<Type> type_of_number(std::string_view text) {
  if (text.find_first_not_of("-.0123456789") != std::string_view::npos) return std::nullopt;
  if (text.contains('.')) return Type::numeric;
  int64_t value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) return std::nullopt;
  return value >= -INT32_MAX && value <= INT32_MAX ? Type::int4 : Type::int8;
}

/// Whether the tokens end in a name and an operator that takes any value as it takes a column.
bool ends_in_operator(Tokens before, bool is_number) {
  if (before.size() < 3 || before.back().kind != Token::Kind::symbol) return false;
  const size_t length = is_name(before.end()[-2]) ? 1 : 2;
  if (!is_name(before[before.size() - length - 1])) return false;
  const Token symbols{Token::Kind::symbol,
                      {before[before.size() - length].text.begin(), before.back().text.end()}};
  return is_any(symbols, {"=", "<", ">", "<=", ">=", "<>", "!="}) ||
         (is_number && is_any(symbols, {"+", "-"}));
}

class Shaper {
 public:
  Shaper(std::string_view text, Tokens tokens) : rest_(text), tokens_(tokens) {}

  Shape run() && {
    for (size_t at = 0; at + 1 < tokens_.size(); ++at) {
      const Token& token = tokens_[at];
      if (token.kind == Token::Kind::number || token.kind == Token::Kind::string) {
        take_value(at);
      } else if (token.kind == Token::Kind::symbol) {
        depth_ += int{is_any(token, {"(", "[", "{"})} - int{is_any(token, {")", "]", "}"})};
      } else if (depth_ == 0) {
        follow_clause(token);
      }
    }
    shape_.text += rest_;
    return std::move(shape_);
  }

 private:
  enum class Clause { other, conditions, values, last };

  void follow_clause(const Token& word) {
    if (clause_ == Clause::last) return;
    if (is_any(word, {"where", "set"})) {
      clause_ = Clause::conditions;
    } else if (word.is("values") && tokens_.front().is("insert")) {
      clause_ = Clause::values;
    } else if (word.is("from")) {
      clause_ = Clause::other;
    } else if (is_any(word, {"returning", "order", "group", "having", "window", "qualify", "union",
                             "intersect", "except", "limit", "offset", "conflict", "case"})) {
      clause_ = Clause::last;
    }
  }

  [[nodiscard]] bool stands_alone(Tokens before, const Token& next, bool is_number) const {
    if (clause_ == Clause::values)
      return depth_ == 1 && is_any(before.back(), {"(", ","}) && is_any(next, {")", ","});
    return clause_ == Clause::conditions && depth_ == 0 && ends_in_operator(before, is_number) &&
           (next.kind == Token::Kind::end ||
            is_any(next, {",", "and", "or", "where", "returning", "order", "limit", "for"}));
  }

  void take_value(size_t at) {
    const Token& token = tokens_[at];
    const bool is_number = token.kind == Token::Kind::number;
    const bool has_sign = is_number && tokens_[at - 1].is("-") && !is_name(tokens_[at - 2]);
    const size_t first = has_sign ? at - 1 : at;
    // `!=-` is one operator.
    if (has_sign &&
        std::string_view(tokens_.front().text.begin(), token.text.begin()).ends_with("!=-"))
      return;
    if (!stands_alone(tokens_.first(first), tokens_[at + 1], is_number)) return;
    const std::string_view written(tokens_[first].text.begin(), token.text.end());
    const std::optional<Type> type = is_number ? type_of_number(written) : std::nullopt;
    if (is_number ? !type : !written.starts_with('\'')) return;
    shape_.types.push_back(type);
    shape_.values.emplace_back(Literal{is_number ? std::string(written) : token.value()});
    shape_.text.append(rest_.begin(), written.begin())
        .append(" $")
        .append(std::to_string(shape_.values.size()))
        .push_back(' ');
    rest_ = {written.end(), rest_.end()};
  }

  /// What has yet to be copied.
  std::string_view rest_;
  const Tokens tokens_;
  Shape shape_;
  Clause clause_ = Clause::other;
  int depth_ = 0;
};

}  // namespace

std::optional<Shape> shape_of(std::string_view text) {
  Lexer lexer(text);
  const Token first = lexer.next();
  if (!is_any(first, {"select", "insert", "update", "delete"})) return std::nullopt;
  std::vector<Token> tokens{first};
  tokens.reserve(text.size() / 2);
  while (tokens.back().kind != Token::Kind::end) {
    Token token = lexer.next();
    if (token.is(";")) {
      token = lexer.next();
      if (token.kind != Token::Kind::end) return std::nullopt;
    }
    if (token.kind == Token::Kind::unterminated || token.is("$") || token.is("?"))
      return std::nullopt;
    tokens.push_back(token);
  }
  return Shaper(text, tokens).run();
}

}  // namespace weir::sql
