#include "dialect/dialect.hpp"

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/arithmetic.hpp"
#include "dialect/calls.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/functions.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/operators.hpp"
#include "dialect/outer_rows.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/recursion_guards.hpp"
#include "dialect/sandbox.hpp"
#include "dialect/set_functions.hpp"
#include "dialect/syntax.hpp"
#include "dialect/text_input.hpp"
#include "dialect/user_calls.hpp"

namespace weir::sql {
namespace {

using duckdb::CastExpression;
using duckdb::ConstantExpression;
using duckdb::ExpressionType;
using duckdb::FunctionExpression;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::OperatorExpression;
using duckdb::TypeExpression;

bool is_arithmetic(const FunctionExpression& function) {
  const std::string& name = function.function_name;
  return function.children.size() == 2 &&
         (name == divide_function || (name.size() == 1 && std::strchr("+-*%", name[0]) != nullptr));
}

ConstantExpression* constant_of(duckdb::ParsedExpression& expression, LogicalTypeId type) {
  auto* constant = as<ConstantExpression>(expression);
  return constant != nullptr && constant->value.type().id() == type ? constant : nullptr;
}

bool lacks_precision(const TypeExpression& type) {
  return type.GetTypeName() == "DECIMAL" && type.GetChildren().empty();
}

bool is_variant(const TypeExpression& type) { return to_lower(type.GetTypeName()) == "variant"; }

/// Whether a type at any depth inside `type` is `wanted`.
bool holds(const TypeExpression& type, bool (*wanted)(const TypeExpression&)) {
  return std::ranges::any_of(type.GetChildren(), [&](const ExpressionSlot& child) {
    const auto* inner = as<TypeExpression>(*child);
    return inner != nullptr && (wanted(*inner) || holds(*inner, wanted));
  });
}

ExpressionSlot negated(ExpressionSlot condition) {
  return duckdb::make_uniq<OperatorExpression>(ExpressionType::OPERATOR_NOT, std::move(condition));
}

/// Without an ESCAPE clause, DuckDB's LIKE has no escape character.
void escape_with_backslash(FunctionExpression& function) {
  constexpr std::pair<std::string_view, std::string_view> forms[] = {{"~~", "like_escape"},
                                                                     {"!~~", "not_like_escape"},
                                                                     {"~~*", "ilike_escape"},
                                                                     {"!~~*", "not_ilike_escape"}};
  const auto* form =
      std::ranges::find(forms, function.function_name, [](auto& row) { return row.first; });
  if (form == std::end(forms)) return;
  // The plain forms are faster.
  const auto* pattern = constant_of(*function.children[1], LogicalTypeId::VARCHAR);
  if (pattern != nullptr && !duckdb::StringValue::Get(pattern->value).contains('\\')) return;
  function.function_name = form->second;
  function.is_operator = false;
  function.children.push_back(text_constant("\\"));
}

/// The array in `x = ANY(array)`, of which the parser makes a subquery. Null for anything else.
ExpressionSlot* compared_array(duckdb::ParsedExpression& expression) {
  auto* any = as<duckdb::SubqueryExpression>(expression);
  if (any == nullptr || any->subquery_type != duckdb::SubqueryType::ANY) return nullptr;
  auto* select = dynamic_cast<duckdb::SelectNode*>(any->subquery->node.get());
  if (select == nullptr || select->select_list.size() != 1) return nullptr;
  auto* unnest = as<FunctionExpression>(*select->select_list[0]);
  const bool is_implied = unnest != nullptr && unnest->function_name == "unnest" &&
                          !unnest->GetQueryLocation().IsValid();
  return is_implied ? unnest->children.data() : nullptr;
}

/// `x` of `x = ANY(array)` in a list, which has the type that the array should have.
ExpressionSlot listed_operand(duckdb::ParsedExpression& any) {
  return call("list_value", any.Cast<duckdb::SubqueryExpression>().child->Copy());
}

/// A table function takes a string for text, where others leave its type open.
void type_series(FunctionExpression& series) {
  const auto is_string = [&](size_t place) {
    return constant_of(*series.children[place], LogicalTypeId::VARCHAR) != nullptr;
  };
  auto& arguments = series.children;
  if (is_string(2)) arguments[2] = cast_to(LogicalType::INTERVAL, std::move(arguments[2]));
  for (const size_t bound : {0, 1}) {
    if (!is_string(bound)) continue;
    arguments[bound] =
        is_string(1 - bound)
            ? cast_to(LogicalType::TIMESTAMP_TZ, std::move(arguments[bound]))
            : call("cast_to_type", std::move(arguments[bound]), arguments[1 - bound]->Copy());
  }
}

class Adapter final : public TreeWalker {
 public:
  explicit Adapter(std::string_view source) : source_(source) {}

 private:
  void enter_relation(duckdb::QueryNode& query) override {
    name_columns(query, source_);
    unnest_series(query);
  }

  void leave_query(duckdb::QueryNode& query) override { mark_outer_rows(query); }

  void leave_table(TableSlot& table) override {
    if (table->type == duckdb::TableReferenceType::SUBQUERY) lift_self_aliases(*table);
    if (!names_with_query(*table)) expand_catalog_table(table);
    adapt_set_function(table, source_);
    if (table->type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
    ExpressionSlot& slot = table->Cast<duckdb::TableFunctionRef>().function;
    auto* function = as<FunctionExpression>(*slot);
    const std::string name = function != nullptr ? function->function_name : "";
    if (is_reserved_table_function(name)) or_raise(check_table_function(name));
    adapt_catalog_reference(slot, source_);
    if (!check_table_function(name)) return wrap_user_table_call(*table);
    if (name == "generate_series" && function->children.size() == 3) type_series(*function);
    // In `generate_series(1, 3) AS n`, the alias also names the column.
    if ((name == "generate_series" || name == "unnest") && !table->alias.empty() &&
        table->column_name_alias.empty()) {
      table->column_name_alias = {table->alias};
    }
  }

  void leave_expression(ExpressionSlot& slot) override {
    adapt_catalog_reference(slot, source_);
    if (auto* cast = as<CastExpression>(*slot)) {
      adapt_cast(slot, *cast);
    } else if (auto* function = as<FunctionExpression>(*slot)) {
      adapt_match(*function, *slot);
      if (function->is_operator) {
        adapt_operator(slot, *function);
      } else {
        mark_call(slot);
        adapt_call(slot, source_);
      }
    } else if (ExpressionSlot* array = compared_array(*slot)) {
      if (constant_of(**array, LogicalTypeId::VARCHAR) != nullptr) {
        *array = call("cast_to_type", std::move(*array), listed_operand(*slot));
      } else {
        *array = call(compared_array_function, std::move(*array));
      }
    } else if (slot->GetExpressionType() == ExpressionType::OPERATOR_NOT) {
      // The parser places `!~` and NOT SIMILAR TO at the negation that it wraps them in.
      auto* match = as<FunctionExpression>(*slot->Cast<OperatorExpression>().children[0]);
      if (match != nullptr && !match->GetQueryLocation().IsValid()) adapt_match(*match, *slot);
    }
  }

  /// DuckDB reads both `~` and SIMILAR TO as a regular expression for the whole string.
  void adapt_match(FunctionExpression& function, const duckdb::ParsedExpression& written) const {
    if (function.function_name != "regexp_full_match") return;
    const Token token = tokens_at(written, source_).next();
    if (token.is("~") || token.is("!") || token.is("operator")) {
      function.function_name = "regexp_matches";
    } else if (token.is("similar") || token.is("not")) {
      function.children[1] = call(similar_pattern_function, std::move(function.children[1]));
    }
  }

  void adapt_operator(ExpressionSlot& slot, FunctionExpression& function) const {
    if (function.children.size() != 2) return;
    std::string& name = function.function_name;
    if (name == "pg_catalog") name = qualified_operator(function);
    auto& operands = function.children;
    if (const std::string_view meaning = function_of_operator(name); !meaning.empty()) {
      return replace(slot,
                     call(std::string(meaning), std::move(operands[0]), std::move(operands[1])));
    }
    escape_with_backslash(function);
    if (name == "~" || name == "!~" || name == "~*" || name == "!~*") {
      auto match = call("regexp_matches", std::move(operands[0]), std::move(operands[1]),
                        text_constant(name.ends_with('*') ? "i" : "c"));
      return replace(slot, name.starts_with('!') ? negated(std::move(match)) : std::move(match));
    }
    if (const auto comparison = duckdb::OperatorToExpressionType(name);
        comparison != ExpressionType::INVALID) {
      return replace(slot, duckdb::make_uniq<duckdb::ComparisonExpression>(
                               comparison, std::move(operands[0]), std::move(operands[1])));
    }
    if (name == "/" || name == "//") {
      name = divide_function;
      function.is_operator = false;
    }
    if (!is_arithmetic(function)) return;
    // DuckDB would narrow a literal to the other operand, and `smallint * 1000` would overflow.
    for (ExpressionSlot& operand : operands) {
      if (constant_of(*operand, LogicalTypeId::INTEGER) == nullptr) continue;
      operand = duckdb::make_uniq<CastExpression>(LogicalType::INTEGER, std::move(operand));
    }
  }

  /// Of `OPERATOR(pg_catalog.+)`, DuckDB's parser keeps only the schema.
  [[nodiscard]] std::string qualified_operator(const FunctionExpression& function) const {
    std::string name;
    Lexer tokens = tokens_at(function, source_);
    for (Token token = tokens.next(); !token.is(")") && !token.is(""); token = tokens.next()) {
      name += token.text;
      if (token.is(".")) name.clear();
    }
    return name;
  }

  void adapt_cast(ExpressionSlot& slot, CastExpression& cast) const {
    const TypeExpression* type = written_type(cast);
    if (type == nullptr) return;
    // Some casts run as the query binds, before there is a plan to check.
    if (is_variant(*type) || holds(*type, is_variant)) refuse_variant();
    if (const TypeExpression& element = element_type(*type);
        &element != type && lacks_precision(element) && !cast.try_cast) {
      return replace(slot, call("weir_numerics", std::move(cast.child)));
    }
    if (holds(*type, lacks_precision)) {
      raise(refuse(Condition::feature_not_supported,
                   "NUMERIC inside a nested type needs a precision and a scale"));
    }
    if (type->GetTypeName() == "DATE" || type->GetTypeName().starts_with("TIME")) {
      // A table function's arguments are cast before there is a plan to amend.
      if (auto* moment = constant_of(*cast.child, LogicalTypeId::VARCHAR)) {
        const auto respelt = respell_moment(duckdb::StringValue::Get(moment->value));
        if (!cast.try_cast) or_raise(respelt.transform([](const auto&) {}));
        if (respelt && *respelt) moment->value = **respelt;
      }
    }
    if (const auto length = is_varchar(*type, source_) ? declared_length(*type) : std::nullopt) {
      ExpressionSlot text = cast_to(LogicalType::VARCHAR, std::move(cast.child));
      return replace(slot, call("left", std::move(text),
                                duckdb::make_uniq<ConstantExpression>(duckdb::Value(*length))));
    }
    if (type->GetTypeName() == "FLOAT") {
      // DuckDB's FLOAT without a precision has four bytes.
      Lexer tokens = tokens_at(*type, source_);
      if (tokens.next().is("float") && !tokens.next().is("(")) cast.cast_type = LogicalType::DOUBLE;
      return;
    }
    if (to_lower(element_type(*type).GetTypeName()) == "jsonb") {
      const bool is_list = &element_type(*type) != type;
      cast.cast_type = is_list ? LogicalType::LIST(jsonb_type()) : LogicalType::JSON();
      if (is_list) return;
      ExpressionSlot json = slot->Copy();
      json->ClearAlias();
      return replace(slot, call(jsonb_function, std::move(json)));
    }
    if (type->GetTypeName() != "DECIMAL") return;
    // A literal with an exponent or over 38 digits has been rounded to a double.
    if (constant_of(*cast.child, LogicalTypeId::DOUBLE) != nullptr) {
      const Token literal = tokens_at(*cast.child, source_).next();
      if (literal.kind == Token::Kind::number) cast.child = text_constant(literal.text);
    }
    if (!lacks_precision(*type)) return;
    ExpressionSlot exact = call(bare_numeric_function, std::move(cast.child));
    if (cast.try_cast) {
      exact = duckdb::make_uniq<OperatorExpression>(ExpressionType::OPERATOR_TRY, std::move(exact));
    }
    replace(slot, std::move(exact));
  }

  std::string_view source_;
};

/// The parser makes `INTERVAL 1 DAY` a call of `to_days`.
bool is_written_interval(duckdb::ParsedExpression& expression) {
  if (const auto* function = as<FunctionExpression>(expression)) {
    const std::string& name = function->function_name;
    return name == "make_interval" || (name.starts_with("to_") && name.ends_with('s'));
  }
  const auto* cast = as<CastExpression>(expression);
  if (cast == nullptr) return false;
  const TypeExpression* type = written_type(*cast);
  return type != nullptr ? to_lower(type->GetTypeName()) == "interval"
                         : cast->cast_type == LogicalType::INTERVAL;
}

class ParameterTier final : public TreeWalker {
  void leave_expression(ExpressionSlot& slot) override {
    // DuckDB takes the cast for the parameter's type, and forgets it if that is then cast again.
    if (const auto* cast = as<duckdb::CastExpression>(*slot);
        cast != nullptr &&
        cast->child->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
      return replace(slot, duckdb::make_uniq<OperatorExpression>(ExpressionType::OPERATOR_COALESCE,
                                                                 slot->Copy(), slot->Copy()));
    }
    ExpressionSlot* array = compared_array(*slot);
    if (auto* wrapper = array != nullptr ? as<FunctionExpression>(**array) : nullptr;
        wrapper != nullptr && wrapper->function_name == compared_array_function) {
      array = wrapper->children.data();
    }
    if (array != nullptr && (*array)->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
      return replace(slot,
                     duckdb::make_uniq<duckdb::ComparisonExpression>(
                         ExpressionType::COMPARE_EQUAL, listed_operand(*slot), std::move(*array)));
    }
    auto* function = as<FunctionExpression>(*slot);
    if (function == nullptr || !is_arithmetic(*function)) return;
    auto& operands = function->children;
    for (const size_t side : {0, 1}) {
      if (function->function_name == "*" && is_written_interval(*operands[1 - side]) &&
          operands[side]->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
        operands[side] = cast_to(LogicalType::DOUBLE, std::move(operands[side]));
        return leave_expression(operands[side]);
      }
    }
    if (operands[0]->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER ||
        operands[1]->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
      replace(slot, duckdb::make_uniq<OperatorExpression>(ExpressionType::OPERATOR_COALESCE,
                                                          std::move(operands)));
    }
  }
};

}  // namespace

void adapt(duckdb::SQLStatement& statement, std::string_view source) {
  Adapter(source).walk(statement);
}

void tie_parameters_to_operands(duckdb::SQLStatement& statement) {
  ParameterTier().walk(statement);
}

}  // namespace weir::sql
