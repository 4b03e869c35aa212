#include "row_plans/substitution.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>

#include <charconv>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/recursive_cte_node.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/query_node/set_operation_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"

namespace weir::row_plans {
namespace {

using duckdb::ColumnRefExpression;
using duckdb::ParsedExpression;
using sql::as;
using sql::ExpressionSlot;
using sql::TableSlot;
using ExpressionList = duckdb::vector<ExpressionSlot>;
using Places = absl::flat_hash_set<const ParsedExpression*>;

void visit_parts(ParsedExpression& expression,
                 const std::function<void(ParsedExpression&)>& visit) {
  visit(expression);
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      expression, [&](ExpressionSlot& part) { visit_parts(*part, visit); });
}

/// The list that names a query's columns.
const ExpressionList& naming_list(duckdb::QueryNode& query) {
  if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE)
    return naming_list(*query.Cast<duckdb::SetOperationNode>().children.front());
  if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE)
    return naming_list(*query.Cast<duckdb::RecursiveCTENode>().left);
  return query.Cast<duckdb::SelectNode>().select_list;
}

/// Finds the names that their places give a meaning of their own.
class NameSurvey final : public sql::TreeWalker {
 public:
  /// Those of output columns, and of lambdas' parameters.
  Places taken;
  /// Sort keys, which a star may have among its columns.
  Places maybe_outputs;
  Places select_items;
  Places table_arguments;
  duckdb::case_insensitive_set_t table_names;

 private:
  void enter_relation(duckdb::QueryNode& query) override {
    const ExpressionList& outputs = naming_list(query);
    if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
      for (const ExpressionSlot& item : outputs) select_items.insert(item.get());
      for (ExpressionSlot& key : query.Cast<duckdb::SelectNode>().groups.group_expressions)
        note_key(*key, outputs);
    }
    for (const auto& modifier : query.modifiers) {
      if (auto* order = dynamic_cast<duckdb::OrderModifier*>(modifier.get())) {
        for (duckdb::OrderByNode& key : order->orders) note_key(*key.expression, outputs);
      } else if (auto* distinct = dynamic_cast<duckdb::DistinctModifier*>(modifier.get())) {
        for (ExpressionSlot& key : distinct->distinct_on_targets) note_key(*key, outputs);
      }
    }
  }

  void note_key(ParsedExpression& key, const ExpressionList& outputs) {
    const auto* name = as<ColumnRefExpression>(key);
    if (name == nullptr || name->IsQualified()) return;
    for (const ExpressionSlot& output : outputs) {
      if (as<duckdb::StarExpression>(*output) != nullptr) maybe_outputs.insert(name);
      const bool is_named = output->HasAlias() || as<ColumnRefExpression>(*output) != nullptr;
      if (is_named && absl::EqualsIgnoreCase(output->GetName(), name->GetColumnName()))
        taken.insert(name);
    }
  }

  void leave_table(TableSlot& table) override {
    using enum duckdb::TableReferenceType;
    if (table->type == EMPTY_FROM || table->type == JOIN) return;
    const bool has_own_name = table->alias.empty() && table->type == BASE_TABLE;
    table_names.insert(has_own_name ? table->Cast<duckdb::BaseTableRef>().table_name
                                    : table->alias);
    if (table->type != TABLE_FUNCTION) return;
    visit_parts(*table->Cast<duckdb::TableFunctionRef>().function,
                [&](ParsedExpression& part) { table_arguments.insert(&part); });
  }

  void leave_expression(ExpressionSlot& slot) override {
    if (auto* subquery = as<duckdb::SubqueryExpression>(*slot)) {
      enter_relation(*subquery->subquery->node);
    } else if (auto* lambda = as<duckdb::LambdaExpression>(*slot)) {
      duckdb::case_insensitive_set_t parameters;
      visit_parts(*lambda->lhs, [&](ParsedExpression& part) {
        if (auto* name = as<ColumnRefExpression>(part)) parameters.insert(name->GetColumnName());
      });
      visit_parts(*lambda, [&](ParsedExpression& part) {
        auto* name = as<ColumnRefExpression>(part);
        if (name != nullptr && parameters.contains(name->column_names[0])) taken.insert(name);
      });
    }
  }
};

class Substitution final : public sql::TreeWalker {
 public:
  Substitution(std::string_view text, Scope& scope, const NameSurvey& survey,
               const std::set<size_t>& columns)
      : text_(text), scope_(scope), survey_(survey), columns_(columns) {}

  Inputs inputs;

 private:
  void enter_relation(duckdb::QueryNode& query) override {
    if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
      expand_records(query.Cast<duckdb::SelectNode>().select_list, true);
    } else if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
      enter_relation(*query.Cast<duckdb::RecursiveCTENode>().right);
    }
  }

  void leave_table(TableSlot& table) override {
    if (auto* list = dynamic_cast<duckdb::ExpressionListRef*>(table.get())) {
      for (ExpressionList& row : list->values) expand_records(row, false);
      const auto is_uneven = [&](const auto& row) { return row.size() != list->values[0].size(); };
      if (std::ranges::any_of(list->values, is_uneven)) {
        sql::raise(
            sql::refuse(sql::Condition::syntax_error, "VALUES lists must all be the same length"));
      }
    } else if (auto* call = dynamic_cast<duckdb::TableFunctionRef*>(table.get())) {
      if (auto* function = as<duckdb::FunctionExpression>(*call->function))
        defer_arguments(function->children);
    } else if (auto* named = dynamic_cast<duckdb::BaseTableRef*>(table.get())) {
      if (!named->schema_name.empty() || names_with_query(*named)) return;
      const RowTable* const rows = scope_.table(named->table_name);
      if (rows == nullptr) return;
      TableSlot reader = row_table_call(inputs.tables.size());
      inputs.tables.push_back(*rows);
      reader->alias = named->alias.empty() ? named->table_name : named->alias;
      reader->column_name_alias = std::move(named->column_name_alias);
      table = std::move(reader);
    }
  }

  void leave_expression(ExpressionSlot& slot) override {
    using enum duckdb::ExpressionType;
    if (auto* name = as<ColumnRefExpression>(*slot)) {
      if (!survey_.taken.contains(name)) replace_name(slot, *name);
    } else if (auto* number = as<duckdb::ParameterExpression>(*slot)) {
      sql::replace(slot, input_call(add(parameter(number->identifier, *slot))));
    } else if (auto* function = as<duckdb::FunctionExpression>(*slot);
               function != nullptr && function->function_name == "row") {
      expand_records(function->children, false);
    } else if (auto* subquery = as<duckdb::SubqueryExpression>(*slot)) {
      enter_relation(*subquery->subquery->node);
    } else {
      duckdb::ParsedExpressionIterator::EnumerateChildren(
          *slot, [this](ExpressionSlot& operand) { take_record_whole(operand); });
      if (slot->type == OPERATOR_IS_NULL || slot->type == OPERATOR_IS_NOT_NULL) test_fields(slot);
    }
  }

  /// The input that `name.*` is all of, if it is that and no table has the name.
  std::optional<size_t> starred_input(ParsedExpression& expression) {
    const auto* star = as<duckdb::StarExpression>(expression);
    if (star == nullptr || star->relation_name.empty() ||
        survey_.table_names.contains(star->relation_name)) {
      return std::nullopt;
    }
    if (star->relation_name.starts_with('$'))
      return add(parameter(star->relation_name.substr(1), expression));
    std::span<const std::string> name(&star->relation_name, 1);
    return look_up(name);
  }

  void take_record_whole(ExpressionSlot& operand) {
    const std::optional<size_t> value = starred_input(*operand);
    if (!value) return;
    sql::replace(operand, input_call(*value));
    last_record_.emplace(operand.get(), *value);
  }

  /// Each has its field's name. None unless the input is a record or a struct.
  ExpressionList fields_of(size_t value) {
    const Input whole = inputs.values[value];
    ExpressionList fields;
    if (whole.type.logical.id() != duckdb::LogicalTypeId::STRUCT) return fields;
    for (const auto& [name, type] : duckdb::StructType::GetChildTypes(whole.type.logical)) {
      fields.push_back(whole.cell == nullptr ? input_call(add(whole.fields[fields.size()]))
                                             : field_of(input_call(value), name));
      fields.back()->SetAlias(name);
    }
    return fields;
  }

  static ExpressionSlot field_of(ExpressionSlot whole, const std::string& name) {
    return duckdb::make_uniq<duckdb::OperatorExpression>(
        duckdb::ExpressionType::STRUCT_EXTRACT, std::move(whole), sql::text_constant(name));
  }

  /// DuckDB evaluates a table function's arguments as it binds, unless one has a query.
  static void defer_arguments(ExpressionList& arguments) {
    for (ExpressionSlot& argument : arguments) {
      bool has_call = false;
      visit_parts(*argument, [&](ParsedExpression& part) {
        has_call |= as<duckdb::FunctionExpression>(part) != nullptr;
      });
      if (!has_call || !argument->IsScalar()) continue;
      auto select = duckdb::make_uniq<duckdb::SelectNode>();
      select->from_table = duckdb::make_uniq<duckdb::EmptyTableRef>();
      select->select_list.push_back(argument->Copy());
      auto query = duckdb::make_uniq<duckdb::SubqueryExpression>();
      query->subquery_type = duckdb::SubqueryType::SCALAR;
      query->subquery = duckdb::make_uniq<duckdb::SelectStatement>();
      query->subquery->node = std::move(select);
      sql::replace(argument, std::move(query));
    }
  }

  void expand_records(ExpressionList& list, bool keeps_names) {
    for (ExpressionSlot& item : std::exchange(list, {})) {
      const std::optional<size_t> value = starred_input(*item);
      ExpressionList fields = value ? fields_of(*value) : ExpressionList();
      if (fields.empty()) list.push_back(std::move(item));
      for (ExpressionSlot& field : fields) {
        if (!keeps_names) field->ClearAlias();
        list.push_back(std::move(field));
      }
    }
  }

  /// A record IS NULL if all its fields are, and IS NOT NULL if none is.
  void test_fields(ExpressionSlot& test) {
    const ParsedExpression* operand = test->Cast<duckdb::OperatorExpression>().children[0].get();
    if (!last_record_ || last_record_->first != operand) return;
    auto all =
        duckdb::make_uniq<duckdb::ConjunctionExpression>(duckdb::ExpressionType::CONJUNCTION_AND);
    for (ExpressionSlot& field : fields_of(std::exchange(last_record_, {})->second)) {
      all->children.push_back(
          duckdb::make_uniq<duckdb::OperatorExpression>(test->type, std::move(field)));
    }
    if (all->children.empty()) return;
    sql::replace(test, all->children.size() == 1 ? std::move(all->children[0]) : std::move(all));
  }

  Variable parameter(const std::string& digits, const ParsedExpression& written) {
    size_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (auto variable = number > 0 ? scope_.parameter(number - 1) : std::nullopt)
      return *std::move(variable);
    sql::raise(sql::Failure{.condition = sql::Condition::undefined_parameter,
                            .message = "there is no parameter $" + digits,
                            .position = position_of(written)});
  }

  void replace_name(ExpressionSlot& slot, const ColumnRefExpression& reference) {
    std::span<const std::string> name = reference.column_names;
    sql::Outcome<std::optional<size_t>> found = sql::catching([&] { return look_up(name); });
    if (found && !*found) return;
    const size_t mention = inputs.mentions.size();
    inputs.mentions.push_back(
        {{name.begin(), name.end()},
         position_of(reference),
         survey_.maybe_outputs.contains(&reference) ? Scope::Conflict::use_column : scope_.conflict,
         says_lateral_ || survey_.table_arguments.contains(&reference),
         found ? std::nullopt : std::optional(found.error())});
    if (columns_.contains(mention)) return;
    const size_t value = found ? **found : add_record({}, nullptr);
    const bool may_clash = !found || !survey_.table_names.empty();
    ExpressionSlot call = input_call(value, may_clash ? std::optional(mention) : std::nullopt);
    if (found && inputs.values[value].cell == nullptr) last_record_.emplace(call.get(), value);
    for (const std::string& field : std::span(reference.column_names).subspan(name.size()))
      call = field_of(std::move(call), field);
    if (survey_.select_items.contains(&reference)) slot->SetAlias(reference.GetName());
    sql::replace(slot, std::move(call));
  }

  /// Shortens `name` if its last parts are fields within a variable.
  std::optional<size_t> look_up(std::span<const std::string>& name) {
    if (const auto variable = scope_.variable(name)) return add(*variable);
    if (auto fields = scope_.record(name))
      return add_record(*std::move(fields), scope_.record_is_absent(name));
    for (size_t length = name.size() - 1; length > 0; --length) {
      const auto whole = scope_.variable(name.first(length));
      if (!whole || whole->type.logical.id() != duckdb::LogicalTypeId::STRUCT) continue;
      name = name.first(length);
      return add(*whole);
    }
    return std::nullopt;
  }

  size_t add(const Variable& variable) {
    const auto known = std::ranges::find_if(inputs.values, [&](const Input& input) {
      return input.cell == variable.cell && input.type == variable.type;
    });
    if (known != inputs.values.end()) return known - inputs.values.begin();
    inputs.values.push_back({variable.type, variable.cell});
    return inputs.values.size() - 1;
  }

  size_t add_record(std::vector<Variable> fields, const rows::Datum* is_absent) {
    duckdb::child_list_t<duckdb::LogicalType> members;
    for (const Variable& field : fields) members.emplace_back(field.name, field.type.logical);
    const rows::Type type = fields.empty() ? rows::Type{duckdb::LogicalType::SQLNULL, "unknown"}
                                           : rows::Type::of(duckdb::LogicalType::STRUCT(members));
    inputs.values.push_back({type, nullptr, std::move(fields), is_absent});
    return inputs.values.size() - 1;
  }

  [[nodiscard]] size_t position_of(const ParsedExpression& expression) const {
    const duckdb::optional_idx location = expression.GetQueryLocation();
    if (!location.IsValid() || location.GetIndex() > text_.size()) return 0;
    return sql::count_characters(text_.substr(0, location.GetIndex())) + 1;
  }

  const std::string_view text_;
  Scope& scope_;
  const NameSurvey& survey_;
  const std::set<size_t>& columns_;
  /// DuckDB's parser drops the word, and takes every subquery in FROM for lateral.
  const bool says_lateral_ = absl::StrContainsIgnoreCase(text_, "lateral");
  /// The call that stands for the record that was met last, and the record's input.
  std::optional<std::pair<const ParsedExpression*, size_t>> last_record_;
};

}  // namespace

Inputs substitute(duckdb::SQLStatement& query, std::string_view text, Scope& scope,
                  const std::set<size_t>& columns) {
  NameSurvey survey;
  survey.walk(query);
  Substitution substitution(text, scope, survey, columns);
  substitution.walk(query);
  return std::move(substitution.inputs);
}

}  // namespace weir::row_plans
