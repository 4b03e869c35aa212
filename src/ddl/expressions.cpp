#include "ddl/expressions.hpp"

#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parser.hpp>
#include <ranges>

#include "ddl/immutability.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/query.hpp"
#include "dialect/token_reader.hpp"
#include "dialect/tree_walker.hpp"
#include "row_plans/compile.hpp"
#include "tables/sequences.hpp"

namespace weir::ddl {
namespace {

using duckdb::ExpressionClass;
using sql::equal_ignoring_case;

constexpr std::string_view expression_opening = "SELECT (";

/// Whether it tells of the session or the server. Binding leaves a mere constant of some of these,
/// and some are written without brackets.
bool is_changing(const std::string& name) {
  const std::string lower = sql::to_lower(name);
  return lower == "user" || lower == "session_user" || lower == "version" ||
         lower.starts_with("current_") || lower.starts_with("localtime") ||
         lower.starts_with("pg_");
}

/// What an expression names. The maps go by place in its text.
class Mentions final : public sql::TreeWalker {
 public:
  explicit Mentions(const std::string& text) {
    if (text.empty()) return;
    without_position([&] {
      const sql::Query query =
          sql::or_raise(sql::Query::parse(fmt::format("{}{})", expression_opening, text)));
      if (query.parameter_count > 0)
        reject(Condition::undefined_parameter, "there is no parameter $1");
      walk(*query.tree->Copy());
    });
  }

  std::map<size_t, std::vector<std::string>> columns;
  /// The calls that name no schema.
  std::map<size_t, std::string> functions;
  /// Of the whole expression, as a query's column would have it.
  std::string name = "expr";

 private:
  void leave_expression(sql::ExpressionSlot& slot) override {
    const duckdb::optional_idx location = slot->GetQueryLocation();
    const size_t place = location.IsValid() ? location.GetIndex() - expression_opening.size() : 0;
    const ExpressionClass kind = slot->GetExpressionClass();
    if (kind == ExpressionClass::COLUMN_REF && location.IsValid()) {
      const auto& parts = slot->Cast<duckdb::ColumnRefExpression>().column_names;
      columns[place].assign(parts.begin(), parts.end());
      name = parts.back();
    } else if (kind == ExpressionClass::FUNCTION) {
      const auto& call = slot->Cast<duckdb::FunctionExpression>();
      if (location.IsValid() && (call.schema.empty() || call.schema == "pg_catalog"))
        functions[place] = call.function_name;
      name = call.is_operator ? "expr" : call.function_name;
    } else if (kind != ExpressionClass::CAST && kind != ExpressionClass::TYPE) {
      name = slot->GetExpressionType() == duckdb::ExpressionType::OPERATOR_COALESCE ? "coalesce"
                                                                                    : "expr";
    }
  }
};

std::optional<size_t> find_column(const Table& table, std::string_view name) {
  for (size_t place = 0; place < table.visible_count(); ++place) {
    if (equal_ignoring_case(table.columns[place].name, name)) return place;
  }
  return std::nullopt;
}

/// The part of a dotted name that names a column, or null.
const std::string* column_in(const std::vector<std::string>& parts, Columns columns) {
  if (columns == Columns::bare) return &parts.front();
  return parts.size() > 1 ? &parts[1] : nullptr;
}

/// The token that follows `count` others from `place` on.
std::string_view token_after(const std::string& text, size_t place, size_t count) {
  sql::Lexer lexer(std::string_view(text).substr(place));
  for (; count > 0; --count) lexer.next();
  return lexer.next().text;
}

std::string without_table_name(const Table& table, std::string text) {
  const Mentions mentions(text);
  for (const auto& [place, parts] : mentions.columns | std::views::reverse) {
    const bool has_schema = parts.size() > 2 && equal_ignoring_case(parts[0], table.schema);
    const size_t skipped = has_schema ? 2 : 1;
    if (parts.size() > skipped && equal_ignoring_case(parts[skipped - 1], table.name) &&
        find_column(table, parts[skipped])) {
      text.erase(place, token_after(text, place, 2 * skipped).data() - text.data() - place);
    }
  }
  return text;
}

std::string text_of(const Sequence& sequence) {
  return sql::quote_identifier(sequence.schema) + "." + sql::quote_identifier(sequence.name);
}

/// Replaces each constant that names a sequence for one of their functions, with its casts.
std::string with_sequences(const std::string& text,
                           const std::function<std::string(std::string)>& respell) {
  std::string result;
  const char* copied = text.data();
  for (sql::TokenReader tokens(text); tokens.token().kind != sql::Token::Kind::end;) {
    const sql::Token word = tokens.advance();
    if (!(word.is("nextval") || word.is("currval") || word.is("setval")) || !tokens.accept("(") ||
        tokens.token().kind != sql::Token::Kind::string) {
      continue;
    }
    const sql::Token name = tokens.advance();
    while (tokens.accept("::regclass") || tokens.accept("::text")) {
    }
    if (!tokens.token().is(")") && !tokens.token().is(",")) continue;
    result.append(copied, name.text.data()).append(sql::quoted(respell(name.value()), '\''));
    copied = tokens.token().text.data();
  }
  return result.append(copied, text.data() + text.size());
}

/// Stored expressions look for functions in their table's schema first.
std::string with_routines_qualified(const Table& table, std::string text,
                                    const row_plans::Footprint& footprint) {
  const Mentions mentions(text);
  for (const auto& [place, name] : mentions.functions | std::views::reverse) {
    const auto call = std::ranges::find_if(footprint.calls, [&](const auto& one) {
      return one.routine->schema != table.schema && equal_ignoring_case(one.routine->name, name);
    });
    if (call != footprint.calls.end() && token_after(text, place, 1) == "(")
      text.insert(place, sql::quote_identifier(call->routine->schema) + ".");
  }
  return text;
}

bool tells_of_session(const Table& table, const Mentions& mentions,
                      const row_plans::Footprint& footprint) {
  const auto is_builtin = [&](const std::string& name) {
    return std::ranges::none_of(footprint.calls, [&](const auto& call) {
      return equal_ignoring_case(call.routine->name, name);
    });
  };
  for (const auto& [place, name] : mentions.functions) {
    if (is_changing(name) && is_builtin(name)) return true;
  }
  return std::ranges::any_of(mentions.columns | std::views::values, [&](const auto& parts) {
    return !find_column(table, parts.front()) && is_changing(parts.front());
  });
}

std::string_view place_name(Use use) {
  constexpr std::string_view names[] = {"DEFAULT expression", "column generation expression",
                                        "check constraint",   "index expression",
                                        "index predicate",    "transform expression"};
  return names[std::to_underlying(use)];
}

void check_mentions(const Table& table, const Mentions& mentions, Use use) {
  if (std::ranges::contains(mentions.functions | std::views::values, "generate_series")) {
    reject(Condition::feature_not_supported, "set-returning functions are not allowed in {}",
           place_name(use));
  }
  for (const auto& [place, parts] : mentions.columns) {
    const std::optional<size_t> column = find_column(table, parts.front());
    if (use == Use::default_value && (column || !is_changing(parts.front())))
      reject(Condition::feature_not_supported, "cannot use column reference in DEFAULT expression");
    if (use == Use::generated && column &&
        table.columns[*column].generation == Column::Generation::stored) {
      reject(Condition::invalid_object_definition,
             R"(cannot use generated column "{}" in column generation expression)", parts.front());
    }
  }
}

/// Gives its footprint.
row_plans::Footprint check_type(Editor& editor, const Table& table, const std::string& text,
                                Use use, const Column* column) {
  RowScope scope(table);
  // Aggregates and window functions are refused after WHERE.
  if (text.contains('('))
    std::ignore =
        row_plans::compile_query(editor.machine(), "SELECT 1 WHERE (" + text + ") IS NULL", scope);
  row_plans::Formula formula =
      row_plans::compile_formula(editor.machine(), "(" + text + ")", scope);
  if (use == Use::index_part) return formula.footprint;
  const rows::Type wanted = column ? column->type : type_named("boolean");
  auto assigned = sql::catching([&] {
    return rows::assign(editor.machine().context(), std::move(formula.value), formula.type, wanted,
                        rows::Assignment::column, formula.is_literal);
  });
  if (!assigned && assigned.error().condition == Condition::datatype_mismatch) {
    assigned.error().message =
        column ? fmt::format(R"(column "{}" is of type {} but its {} is of type {})", column->name,
                             wanted.name, place_name(use), formula.type.name)
               : fmt::format("a {} must be of type boolean, not type {}", place_name(use),
                             formula.type.name);
  }
  const rows::ExpressionPointer value = sql::or_raise(std::move(assigned));
  if (formula.is_literal) value->evaluate();
  return formula.footprint;
}

}  // namespace

std::optional<row_plans::Variable> RowScope::variable(std::span<const std::string> name) {
  const std::optional<size_t> place =
      name.size() == 1 ? find_column(table_, name[0]) : std::nullopt;
  if (!place) return std::nullopt;
  const rows::Field& field = table_.columns[*place];
  return row_plans::Variable{field, &row[*place]};
}

void check_no_subquery(const std::string& text, std::string_view place) {
  // This goes by tokens, since DuckDB's parser also makes a subquery of `= ANY (array)`.
  constexpr std::string_view openings[] = {"describe",  "from",  "pivot",   "select", "show",
                                           "summarize", "table", "unpivot", "with"};
  sql::Lexer lexer(text);
  bool is_first = true;
  for (sql::Token token = lexer.next(); token.kind != sql::Token::Kind::end; token = lexer.next()) {
    if (is_first && std::ranges::any_of(openings, [&](auto word) { return token.is(word); }))
      reject(Condition::feature_not_supported, "cannot use subquery in {}", place);
    is_first = token.is("(");
  }
}

std::string settle(Editor& editor, const Table& table, std::string text, Use use,
                   const Column* column) {
  editor.transaction().check_time();
  if (use == Use::default_value && equal_ignoring_case(text, "null")) return {};
  // The parser does this too, and its places would then be those of another text.
  if (std::string plain; duckdb::Parser::StripUnicodeSpaces(text, plain)) text = std::move(plain);
  check_no_subquery(text, place_name(use));
  text = with_sequences(without_table_name(table, std::move(text)), [&](const std::string& name) {
    return text_of(*tables::sequence_named(*editor.definitions(), name, editor.schemas_for({})));
  });
  const Mentions mentions(text);
  check_mentions(table, mentions, use);
  const row_plans::Footprint footprint =
      without_position([&] { return check_type(editor, table, text, use, column); });
  const bool must_be_immutable =
      use == Use::generated || use == Use::index_part || use == Use::index_predicate;
  RowScope scope(table);
  if (must_be_immutable && (tells_of_session(table, mentions, footprint) ||
                            !is_immutable(editor.machine(), text, scope))) {
    reject(Condition::invalid_object_definition, "functions in {} must be marked IMMUTABLE",
           place_name(use));
  }
  return with_routines_qualified(table, std::move(text), footprint);
}

std::vector<size_t> columns_read(const Table& table, const std::string& text, Columns columns) {
  std::set<size_t> places;
  const Mentions mentions(text);
  for (const auto& [offset, parts] : mentions.columns) {
    const std::string* name = column_in(parts, columns);
    if (const auto place = name ? find_column(table, *name) : std::nullopt) places.insert(*place);
  }
  return {places.begin(), places.end()};
}

std::string with_column_renamed(const std::string& text, const std::string& from,
                                const std::string& to, Columns columns) {
  std::string result = text;
  const Mentions mentions(text);
  for (const auto& [place, parts] : mentions.columns | std::views::reverse) {
    const std::string* name = column_in(parts, columns);
    if (name == nullptr || !equal_ignoring_case(*name, from)) continue;
    const std::string_view token = token_after(text, place, columns == Columns::bare ? 0 : 2);
    result.replace(token.data() - text.data(), token.size(), sql::quote_identifier(to));
  }
  return result;
}

std::string call_of_nextval(const Sequence& sequence) {
  return fmt::format("nextval({})", sql::quoted(text_of(sequence), '\''));
}

bool uses(const std::string& text, const Sequence& sequence) {
  bool is_used = false;
  with_sequences(text, [&](std::string name) {
    is_used = is_used || name == text_of(sequence);
    return name;
  });
  return is_used;
}

std::string with_sequence_renamed(const std::string& text, const Sequence& from,
                                  const Sequence& to) {
  return with_sequences(
      text, [&](const std::string& name) { return name == text_of(from) ? text_of(to) : name; });
}

bool calls(Editor& editor, const Table& table, const std::string& text, const Routine& routine) {
  if (!mentions_call(text, routine.name)) return false;
  const std::vector<std::string> path{table.schema, "public"};
  RowScope scope(table);
  scope.search_path = &path;
  const auto formula = sql::catching(
      [&] { return row_plans::compile_formula(editor.machine(), "(" + text + ")", scope); });
  return !formula || std::ranges::any_of(formula->footprint.calls, [&](const auto& call) {
    return call.routine->id == routine.id;
  });
}

bool mentions_call(const std::string& text, const std::string& function) {
  for (sql::TokenReader tokens(text); tokens.token().kind != sql::Token::Kind::end;) {
    const sql::Token token = tokens.advance();
    if (token.kind <= sql::Token::Kind::quoted_name &&
        equal_ignoring_case(token.value(), function) && tokens.token().is("(")) {
      return true;
    }
  }
  return false;
}

std::string name_of_expression(const std::string& text) {
  return sql::to_lower(Mentions(text).name);
}

void for_each_expression(Table& table, const std::function<void(std::string&)>& visit) {
  for (Column& column : table.columns) visit(column.default_expression);
  for (tables::Check& check : table.checks) visit(check.expression);
  for (Index& index : table.indexes) {
    for (Index::Part& part : index.parts) visit(part.expression);
    visit(index.predicate);
  }
}

}  // namespace weir::ddl
