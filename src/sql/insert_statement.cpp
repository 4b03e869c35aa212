#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "dialect/embedded_query.hpp"
#include "sql/stream_grammar.hpp"
#include "sql/write_statement.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::sql {
namespace {

/// The casts that drivers put on parameters and literals. A longer spelling comes first.
constexpr std::pair<std::string_view, Type> plain_casts[] = {
    {"varchar", Type::text},
    {"text", Type::text},
    {"integer", Type::int4},
    {"int", Type::int4},
    {"int4", Type::int4},
    {"bigint", Type::int8},
    {"int8", Type::int8},
    {"smallint", Type::int2},
    {"boolean", Type::boolean},
    {"float", Type::float8},
    {"float8", Type::float8},
    {"double precision", Type::float8},
    {"numeric", Type::numeric},
    {"date", Type::date},
    {"timestamptz", Type::timestamptz},
    {"timestamp with time zone", Type::timestamptz},
    {"timestamp without time zone", Type::timestamp},
    {"timestamp", Type::timestamp},
    {"time without time zone", Type::time},
    {"time", Type::time},
    {"interval", Type::interval},
    {"bytea", Type::bytea},
    {"uuid", Type::uuid},
    {"json", Type::json},
    {"jsonb", Type::json}};

bool at_insert(TokenReader ahead) { return ahead.accept("insert into"); }
bool at_comma(TokenReader ahead) { return ahead.token().is(","); }
bool at_last_clauses(TokenReader ahead) {
  return ahead.token().is("returning") || (ahead.token().is("on") && ahead.accept("on conflict"));
}

bool at_query(TokenReader ahead) {
  while (ahead.accept("(")) {
  }
  return std::ranges::any_of(std::initializer_list{"select", "with", "values", "from", "table"},
                             [&](const char* word) { return ahead.token().is(word); });
}

bool has_subquery(std::string_view expression) {
  for (TokenReader tokens(expression); tokens.token().kind != Token::Kind::end;) {
    if (tokens.advance().is("(") && !tokens.token().is("(") && at_query(tokens)) return true;
  }
  return false;
}

/// Leaves out spellings that only DuckDB's lexer knows the value of.
bool is_plain_number(const Token& token) {
  return token.kind == Token::Kind::number && !token.text.contains('_') &&
         std::ranges::count(token.text, '.') <= 1;
}

/// Consumes the start of a cell if that is a constant or a parameter.
std::optional<Cell> read_plain_cell(TokenReader& tokens) {
  using enum Cell::Kind;
  const Token first = tokens.advance();
  if (is_plain_number(first)) return Cell{.kind = number, .text = std::string(first.text)};
  if (first.is("-") && is_plain_number(tokens.token())) {
    return Cell{.kind = number, .text = "-" + std::string(tokens.advance().text)};
  }
  if (first.is("null")) return Cell{null};
  if (first.is("default")) return Cell{use_default};
  if (first.is("true") || first.is("false")) return Cell{.kind = boolean, .text = first.value()};

  Cell cell{string};
  if (first.kind == Token::Kind::string && first.text.front() == '\'') {
    cell.text = first.value();
  } else if (first.is("$") && tokens.token().text.begin() == first.text.end()) {
    const std::string_view digits = tokens.advance().text;
    uint16_t place = 0;
    if (std::from_chars(digits.begin(), digits.end(), place).ptr != digits.end() || place == 0) {
      return std::nullopt;
    }
    cell = {.kind = parameter, .index = place - 1U};
  } else {
    return std::nullopt;
  }
  if (!tokens.token().is(":") || !tokens.accept("::")) return cell;
  for (const auto& [spelling, type] : plain_casts) {
    if (!tokens.accept(spelling)) continue;
    cell.cast = type;
    return cell;
  }
  return std::nullopt;
}

class InsertReader {
 public:
  explicit InsertReader(std::string_view text) : text_(text), tokens_(text) {}

  Outcome<Insert> read() {
    const std::string_view with_clause = skip_balanced(tokens_, at_insert);
    if (!tokens_.accept("insert into")) return tokens_.unexpected_token();
    WEIR_TRY(read_destination());
    WEIR_TRY(read_source(with_clause));
    if (tokens_.accept("on conflict")) {
      return std::unexpected(refusal_of_conflict_clause());
    }
    if (tokens_.accept("returning")) {
      const std::string_view list = skip_balanced(tokens_);
      insert_.returning_has_subquery = has_subquery(list);
      WEIR_TRY(keep(
          parse_embedded(text_, list, "SELECT ", " FROM (SELECT 1) AS " + sql::quoted(alias_, '"')),
          insert_.returning));
    }
    WEIR_TRY(expect_end(tokens_));
    return std::move(insert_);
  }

 private:
  Outcome<void> read_destination() {
    WEIR_LET(stream, read_stream_name(tokens_));
    insert_.destination.stream = stream;
    alias_ = stream.table.text;
    if (tokens_.accept("as")) {
      WEIR_LET(alias, read_name_part(tokens_));
      alias_ = alias.text;
    }
    if (at_query(tokens_)) return {};
    WEIR_LET(columns, read_column_list(tokens_));
    insert_.destination.columns = std::move(columns);
    return {};
  }

  Outcome<void> read_source(std::string_view with_clause) {
    if (insert_.destination.columns.empty() && tokens_.accept("default values")) {
      insert_.row_count = 1;
      return {};
    }
    if (!at_query(tokens_)) return tokens_.unexpected_token();
    if (const TokenReader start = tokens_; with_clause.empty() && tokens_.accept("values")) {
      WEIR_TRY(read_rows());
      if (tokens_.token().kind == Token::Kind::end || at_last_clauses(tokens_)) return {};
      // With ORDER BY, LIMIT or UNION it is a query like any other.
      insert_ = {.destination = std::move(insert_.destination)};
      tokens_ = start;
    }
    return keep(parse_embedded(text_, skip_balanced(tokens_, at_last_clauses), with_clause),
                insert_.query);
  }

  Outcome<void> read_rows() {
    size_t width = 0;
    do {
      if (!tokens_.accept("(")) return tokens_.unexpected_token();
      do {
        WEIR_TRY(read_cell());
      } while (tokens_.token().is(",") && tokens_.advance().is(","));
      if (!tokens_.accept(")")) return tokens_.unexpected_token();
      if (++insert_.row_count == 1) width = insert_.cells.size();
      if (insert_.cells.size() != insert_.row_count * width) {
        return refuse(Condition::syntax_error, "VALUES lists must all be the same length");
      }
    } while (tokens_.accept(","));
    if (subquery_count_ == 0) return {};
    return keep(parse_select(subqueries_), insert_.subqueries);
  }

  Outcome<void> read_cell() {
    const TokenReader start = tokens_;
    std::optional<Cell> cell = read_plain_cell(tokens_);
    if (!cell || (!tokens_.token().is(",") && !tokens_.token().is(")"))) {
      tokens_ = start;
      const std::string_view expression = skip_balanced(tokens_, at_comma);
      if (expression.empty()) return tokens_.unexpected_token();
      WEIR_LET(computed, computed_cell(expression));
      cell = computed;
    } else if (cell->kind == Cell::Kind::parameter) {
      insert_.parameter_count = std::max<size_t>(insert_.parameter_count, cell->index + 1);
    }
    insert_.cells.push_back(std::move(*cell));
    return {};
  }

  Outcome<Cell> computed_cell(std::string_view expression) {
    if (has_subquery(expression)) {
      subqueries_ += fmt::format("{}({})", subquery_count_ == 0 ? "" : ",", expression);
      return Cell{.kind = Cell::Kind::subquery, .index = subquery_count_++};
    }
    const auto [known, is_new] = expressions_.emplace(expression, insert_.expressions.size());
    if (is_new) {
      std::optional<Query> query;
      WEIR_TRY(keep(parse_select(fmt::format("({})", expression)), query));
      insert_.expressions.push_back(std::move(*query));
    }
    return Cell{.kind = Cell::Kind::expression, .index = known->second};
  }

  static Outcome<Query> parse_select(const std::string& list) {
    return Query::parse("SELECT " + list).transform_error([](Failure failure) {
      failure.position = 0;
      return failure;
    });
  }

  Outcome<void> keep(Outcome<Query> parsed, std::optional<Query>& place) {
    WEIR_LET(query, std::move(parsed));
    insert_.parameter_count = std::max(insert_.parameter_count, query.parameter_count);
    place = std::move(query);
    return {};
  }

  std::string_view text_;
  TokenReader tokens_;
  Insert insert_;
  std::string alias_;
  std::map<std::string_view, uint32_t> expressions_;
  std::string subqueries_;
  uint32_t subquery_count_ = 0;
};

}  // namespace

bool is_insert(std::string_view text) {
  TokenReader tokens(text);
  if (!tokens.token().is("with")) return tokens.token().is("insert");
  skip_balanced(tokens, at_insert);
  return at_insert(tokens);
}

Outcome<Insert> read_insert(std::string_view text) { return InsertReader(text).read(); }

Outcome<std::vector<StreamName::Part>> read_column_list(TokenReader& tokens) {
  std::vector<StreamName::Part> columns;
  if (!tokens.accept("(")) return columns;
  do {
    WEIR_LET(column, read_name_part(tokens));
    columns.push_back(std::move(column));
  } while (tokens.accept(","));
  if (!tokens.accept(")")) return tokens.unexpected_token();
  return columns;
}

}  // namespace weir::sql
