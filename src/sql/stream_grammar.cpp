#include "sql/stream_grammar.hpp"

#include <algorithm>
#include "sql/view_grammar.hpp"

namespace weir::sql {
namespace {

/// As in PostgreSQL.
constexpr size_t max_declared_columns = 1600;
constexpr size_t max_stream_options = 200;

constexpr std::string_view constraint_words[] = {"primary",    "unique",  "check",     "references",
                                                 "constraint", "foreign", "generated", "collate"};

bool starts_constraint(const Token& token) {
  return std::ranges::any_of(constraint_words, [&](auto word) { return token.is(word); });
}

std::unexpected<Failure> refuse_constraint(const Token& token) {
  return std::unexpected(Failure{
      .condition = Condition::feature_not_supported,
      .message =
          "a stream's columns take only NOT NULL and DEFAULT, and not " + std::string(token.text),
      .hint = "To keep the latest row of each key, write WITH (key = 'column', compact = true)."});
}

/// The text of a type or an expression, up to what follows it in a column's definition.
Outcome<std::string> read_fragment(TokenReader& tokens) {
  const std::string_view first = tokens.token().text;
  std::string_view last;
  for (size_t depth = 0;; last = tokens.advance().text) {
    const Token& token = tokens.token();
    const bool is_end = token.kind == Token::Kind::end;
    const bool closes = token.is(")") || token.is("]") || token.is("}");
    const bool follows = token.is("not") || token.is("null") || token.is("default") ||
                         token.is("using") || starts_constraint(token);
    if (depth == 0 && (is_end || closes || token.is(",") || (follows && !last.empty()))) break;
    if (is_end || token.kind == Token::Kind::unterminated) return tokens.unexpected_token();
    if (token.is("(") || token.is("[") || token.is("{")) ++depth;
    if (closes) --depth;
  }
  if (last.empty()) return tokens.unexpected_token();
  return std::string(first.begin(), last.end());
}

Outcome<ColumnDefinition> read_column_definition(TokenReader& tokens) {
  for (const auto* opening : {"primary key", "foreign key", "unique (", "check (", "constraint"}) {
    if (TokenReader ahead = tokens; ahead.accept(opening)) return refuse_constraint(tokens.token());
  }
  WEIR_LET(name, read_name_part(tokens));
  WEIR_LET(type, read_fragment(tokens));
  ColumnDefinition column{std::move(name.text), std::move(type)};
  while (true) {
    if (starts_constraint(tokens.token())) return refuse_constraint(tokens.token());
    if (tokens.accept("not null")) {
      column.is_required = true;
    } else if (column.default_expression.empty() && tokens.accept("default")) {
      WEIR_LET(expression, read_fragment(tokens));
      column.default_expression = std::move(expression);
    } else if (column.is_required || !tokens.accept("null")) {
      return column;
    }
  }
}

Outcome<std::string> read_option_value(TokenReader& tokens) {
  const std::string sign = tokens.accept("-") ? "-" : "";
  if (sign.empty()) tokens.accept("interval");
  switch (tokens.token().kind) {
    case Token::Kind::number:
      return sign + std::string(tokens.advance().text);
    case Token::Kind::word:
      if (!sign.empty()) break;
      return std::string(tokens.advance().text);
    case Token::Kind::string:
    case Token::Kind::quoted_name:
      if (!sign.empty()) break;
      return tokens.advance().value();
    default:
      break;
  }
  return tokens.unexpected_token();
}

/// What follows WATERMARK FOR, as the options that it stands for.
Outcome<void> read_watermark(TokenReader& tokens, std::vector<StreamOption>& to) {
  WEIR_LET(column, read_name_part(tokens));
  if (!tokens.accept("as")) return tokens.unexpected_token();
  WEIR_LET(same, read_name_part(tokens));
  const bool has_delay = tokens.accept("- interval");
  const auto is_over = [&] {
    return tokens.token().is(",") || tokens.token().is(")") ||
           tokens.token().kind == Token::Kind::end;
  };
  std::string delay;
  for (int part = 0; has_delay && part < 2 && !is_over(); ++part)
    delay += (part == 0 ? "" : " ") + tokens.advance().value();
  if (!equal_ignoring_case(column.text, same.text) || !is_over() ||
      std::ranges::contains(to, "watermark", &StreamOption::name)) {
    return refuse(Condition::feature_not_supported,
                  "a stream can have one watermark, written as WATERMARK FOR ts AS ts - INTERVAL "
                  "'5 seconds'");
  }
  to.push_back({"watermark", std::move(column.text)});
  to.push_back({"watermark_delay", has_delay ? std::optional(delay) : std::nullopt});
  return {};
}

Outcome<void> read_column_alteration(TokenReader& tokens, ColumnChange& change) {
  using enum ColumnChange::Kind;
  if (tokens.accept("type") || tokens.accept("set data type")) {
    WEIR_LET(type, read_fragment(tokens));
    change.kind = retype;
    change.column.type = std::move(type);
    if (!tokens.accept("using")) return {};
    return refuse(
        Condition::feature_not_supported,
        "USING is not supported, as stored records are never rewritten; a type can only widen");
  }
  if (tokens.accept("set not null")) {
    return refuse(Condition::feature_not_supported,
                  "SET NOT NULL is not supported, as stored records may lack the column");
  }
  change.kind = set_default;
  if (tokens.accept("set default")) {
    WEIR_LET(expression, read_fragment(tokens));
    change.column.default_expression = std::move(expression);
  } else if (tokens.accept("drop not null")) {
    change.kind = drop_not_null;
  } else if (!tokens.accept("drop default")) {
    return tokens.unexpected_token();
  }
  return {};
}

Outcome<ColumnChange> read_column_change(TokenReader& tokens) {
  using enum ColumnChange::Kind;
  if (tokens.accept("rename to")) {
    return refuse(
        Condition::feature_not_supported,
        "a stream cannot be renamed, as Kafka clients know it by its name; create a view");
  }
  ColumnChange change;
  if (tokens.accept("add")) {
    tokens.accept("column");
    change.is_optional = tokens.accept("if not exists");
    WEIR_LET(column, read_column_definition(tokens));
    change.column = std::move(column);
    return change;
  }
  const Token verb = tokens.token();
  if (!tokens.accept("drop") && !tokens.accept("rename") && !tokens.accept("alter")) {
    return tokens.unexpected_token();
  }
  tokens.accept("column");
  change.is_optional = verb.is("drop") && tokens.accept("if exists");
  WEIR_LET(name, read_name_part(tokens));
  change.column.name = std::move(name.text);
  if (verb.is("drop")) {
    change.kind = drop;
  } else if (verb.is("alter")) {
    WEIR_TRY(read_column_alteration(tokens, change));
  } else {
    if (!tokens.accept("to")) return tokens.unexpected_token();
    WEIR_LET(new_name, read_name_part(tokens));
    change.kind = rename;
    change.new_name = std::move(new_name.text);
  }
  return change;
}

std::unexpected<Failure> too_many_columns() {
  return refuse(Condition::program_limit_exceeded, "a statement can name at most {} columns",
                max_declared_columns);
}

}  // namespace

Outcome<StreamStatement> read_create_stream(TokenReader& tokens) {
  CreateStream statement{.if_not_exists = tokens.accept("if not exists")};
  WEIR_LET(name, read_stream_name(tokens));
  statement.name = std::move(name);
  if (tokens.accept("(")) {
    do {
      if (tokens.accept("watermark for")) {
        WEIR_TRY(read_watermark(tokens, statement.options));
        continue;
      }
      if (statement.columns.size() == max_declared_columns) return too_many_columns();
      WEIR_LET(column, read_column_definition(tokens));
      statement.columns.push_back(std::move(column));
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return tokens.unexpected_token();
  }
  if (tokens.accept("with")) WEIR_TRY(read_stream_options(tokens, true, statement.options));
  if (!tokens.accept("as")) return statement;
  if (!statement.columns.empty())
    return refuse(Condition::syntax_error, "CREATE STREAM ... AS takes its columns from the query");
  WEIR_LET(query, read_view_query(tokens));
  statement.query = std::move(query);
  return statement;
}

Outcome<StreamStatement> read_alter_stream(TokenReader& tokens) {
  AlterStream statement{.if_exists = tokens.accept("if exists")};
  WEIR_LET(name, read_stream_name(tokens));
  statement.name = std::move(name);
  do {
    if (const bool sets = tokens.accept("set"); sets || tokens.accept("reset")) {
      WEIR_TRY(read_stream_options(tokens, sets, statement.options));
      continue;
    }
    if (tokens.accept("add watermark for")) {
      WEIR_TRY(read_watermark(tokens, statement.options));
      continue;
    }
    if (statement.changes.size() == max_declared_columns) return too_many_columns();
    WEIR_LET(change, read_column_change(tokens));
    statement.changes.push_back(std::move(change));
  } while (tokens.accept(","));
  return statement;
}

Outcome<void> read_stream_options(TokenReader& tokens, bool has_values,
                                  std::vector<StreamOption>& to) {
  if (!tokens.accept("(")) return tokens.unexpected_token();
  do {
    StreamOption option;
    do {
      if (tokens.token().kind > Token::Kind::string) return tokens.unexpected_token();
      option.name += (option.name.empty() ? "" : ".") + to_lower(tokens.advance().value());
    } while (tokens.accept("."));
    if (has_values && tokens.accept("=")) {
      WEIR_LET(value, read_option_value(tokens));
      option.value = std::move(value);
    } else if (has_values) {
      option.value = "true";
    }
    if (std::ranges::contains(to, option.name, &StreamOption::name)) {
      return refuse(Condition::invalid_parameter_value, R"(option "{:.200}" is given twice)",
                    option.name);
    }
    if (to.size() == max_stream_options) {
      return refuse(Condition::program_limit_exceeded, "a statement can have {} options",
                    to.size());
    }
    to.push_back(std::move(option));
  } while (tokens.accept(","));
  if (!tokens.accept(")")) return tokens.unexpected_token();
  return {};
}

}  // namespace weir::sql
