#include "row_plans/inputs.hpp"

#include <fmt/ranges.h>

#include <duckdb/main/client_context.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_binder/lateral_binder.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "dialect/system_catalog.hpp"
#include "row_plans/machine.hpp"
#include "rows/vectors.hpp"

namespace weir::row_plans {
namespace {

constexpr const char* input_function = "weir_variable";
constexpr const char* row_table_function = "weir_rows";

struct CurrentInputs final : duckdb::ClientContextState {
  Inputs* inputs = nullptr;
};

Inputs*& current_inputs(duckdb::ClientContext& context) {
  return context.registered_state->GetOrCreate<CurrentInputs>("weir_inputs")->inputs;
}

[[noreturn]] void refuse_call(std::string_view function) {
  sql::raise(
      sql::refuse(sql::Condition::undefined_function, "function {} is the server's own", function));
}

struct BoundInput final : duckdb::FunctionData {
  explicit BoundInput(Input read) : input(std::move(read)) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<BoundInput>(input);
  }
  /// The call's argument tells inputs apart.
  [[nodiscard]] bool Equals(const FunctionData& /*other*/) const override { return true; }

  Input input;
};

bool is_column(duckdb::Binder& binder, const Mention& mention) {
  duckdb::ColumnRefExpression name(
      duckdb::vector<std::string>(mention.name.begin(), mention.name.end()));
  return std::ranges::any_of(binder.GetActiveBinders(), [&](duckdb::ExpressionBinder& level) {
    if (!mention.is_lateral && dynamic_cast<duckdb::LateralBinder*>(&level) != nullptr)
      return false;
    duckdb::ErrorData absence;
    if (!name.IsQualified())
      return level.QualifyColumnName(name, name.GetColumnName(), absence) != nullptr;
    const auto found = level.ExpressionBinder::QualifyColumnName(name, absence);
    return found && found->GetExpressionClass() == duckdb::ExpressionClass::COLUMN_REF;
  });
}

void settle_mention(Inputs& inputs, size_t place, duckdb::Binder& binder) {
  const Mention& mention = inputs.mentions[place];
  if (mention.conflict == Scope::Conflict::use_variable && !mention.failure) return;
  std::optional<sql::Failure> failure = mention.failure;
  if (is_column(binder, mention)) {
    if (failure || mention.conflict == Scope::Conflict::use_column) {
      return inputs.columns.push_back(place);
    }
    failure = {.condition = sql::Condition::ambiguous_column,
               .message = fmt::format(R"(column reference "{}" is ambiguous)",
                                      fmt::join(mention.name, ".")),
               .detail = "It could refer to either a PL/pgSQL variable or a table column."};
  }
  if (!failure || inputs.failure) return;
  inputs.failure = std::move(failure);
  inputs.failure->position = mention.position;
}

duckdb::unique_ptr<duckdb::FunctionData> bind_input(
    duckdb::ScalarFunctionBindInput& call, duckdb::ScalarFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  Inputs* const inputs = current_inputs(call.binder.context);
  const auto* number = dynamic_cast<duckdb::BoundConstantExpression*>(arguments[0].get());
  // No literal has this type, so users cannot write such a call.
  if (inputs == nullptr || number == nullptr || number->return_type != duckdb::LogicalType::UBIGINT)
    refuse_call(input_function);
  const Input& input = inputs->values.at(number->value.GetValue<uint64_t>());
  if (inputs->are_constant) {
    // DuckDB forgets the type of a call that has a constant NULL among its arguments.
    if (!input.value().IsNull()) function.SetStability(duckdb::FunctionStability::CONSISTENT);
  } else if (number->GetQueryLocation().IsValid()) {
    settle_mention(*inputs, number->GetQueryLocation().GetIndex(), call.binder);
  }
  function.SetReturnType(input.type.logical);
  return duckdb::make_uniq<BoundInput>(input);
}

void give_input(duckdb::DataChunk&, duckdb::ExpressionState& state, duckdb::Vector& result) {
  result.Reference(input_read(state.expr)->value());
}

struct BoundRowTable final : duckdb::TableFunctionData {
  explicit BoundRowTable(RowTable read) : table(std::move(read)) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<BoundRowTable>(table);
  }

  RowTable table;
};

struct RowsLeft final : duckdb::GlobalTableFunctionState {
  rows::RowView cells;
};

duckdb::unique_ptr<duckdb::FunctionData> bind_row_table(duckdb::ClientContext& context,
                                                        duckdb::TableFunctionBindInput& call,
                                                        duckdb::vector<duckdb::LogicalType>& types,
                                                        duckdb::vector<std::string>& names) {
  const Inputs* const inputs = current_inputs(context);
  if (inputs == nullptr) refuse_call(row_table_function);
  const RowTable& table = inputs->tables.at(call.inputs[0].GetValue<uint64_t>());
  for (const rows::Field& column : table.columns) {
    if (column.name.empty()) break;
    types.push_back(column.type.logical);
    names.push_back(column.name);
  }
  return duckdb::make_uniq<BoundRowTable>(table);
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start_row_table(
    duckdb::ClientContext&, duckdb::TableFunctionInitInput& scan) {
  auto left = duckdb::make_uniq<RowsLeft>();
  left->cells = *scan.bind_data->Cast<BoundRowTable>().table.rows;
  return left;
}

void scan_row_table(duckdb::ClientContext&, duckdb::TableFunctionInput& scan,
                    duckdb::DataChunk& output) {
  rows::RowView& cells = scan.global_state->Cast<RowsLeft>().cells;
  while (!cells.empty() && output.size() < STANDARD_VECTOR_SIZE) {
    rows::append_row(cells.first(output.ColumnCount()), output);
    cells = cells.subspan(scan.bind_data->Cast<BoundRowTable>().table.columns.size());
  }
}

/// With its whole name, DuckDB does not search the path for it.
sql::ExpressionSlot numbered_call(const char* function, size_t number, duckdb::optional_idx mark) {
  duckdb::vector<sql::ExpressionSlot> arguments;
  arguments.push_back(
      duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value::UBIGINT(number)));
  // Equal expressions may differ in their places, so GROUP BY still matches the select list.
  arguments[0]->SetQueryLocation(mark);
  return duckdb::make_uniq<duckdb::FunctionExpression>(SYSTEM_CATALOG, DEFAULT_SCHEMA, function,
                                                       std::move(arguments));
}

}  // namespace

duckdb::Value Input::value() const {
  if (cell != nullptr) return rows::to_value(*cell, type.logical);
  if (fields.empty() || (is_absent != nullptr && is_absent->is_true()))
    return duckdb::Value(type.logical);
  duckdb::vector<duckdb::Value> values;
  for (const Variable& field : fields)
    values.push_back(rows::to_value(*field.cell, field.type.logical));
  return duckdb::Value::STRUCT(type.logical, std::move(values));
}

InputsInUse::InputsInUse(duckdb::ClientContext& context, Inputs& inputs)
    : current_(current_inputs(context)), outer_(std::exchange(current_, &inputs)) {}

InputsInUse::~InputsInUse() { current_ = outer_; }

sql::ExpressionSlot input_call(size_t value, std::optional<size_t> mention) {
  return numbered_call(input_function, value, mention ? *mention : duckdb::optional_idx());
}

sql::TableSlot row_table_call(size_t table) {
  auto call = duckdb::make_uniq<duckdb::TableFunctionRef>();
  call->function = numbered_call(row_table_function, table, {});
  return call;
}

const Input* input_read(const duckdb::Expression& bound) {
  if (bound.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return nullptr;
  const auto* data =
      dynamic_cast<BoundInput*>(bound.Cast<duckdb::BoundFunctionExpression>().bind_info.get());
  return data != nullptr ? &data->input : nullptr;
}

const RowTable* row_table_read(const duckdb::LogicalGet& scan) {
  const auto* data = dynamic_cast<BoundRowTable*>(scan.bind_data.get());
  return data != nullptr ? &data->table : nullptr;
}

void install_functions(duckdb::DatabaseInstance& instance) {
  const sql::SystemCatalog catalog(instance);
  duckdb::ScalarFunction input(input_function, {duckdb::LogicalType::UBIGINT},
                               duckdb::LogicalType::ANY, give_input);
  input.SetBindExtendedCallback(bind_input);
  input.SetStability(duckdb::FunctionStability::VOLATILE);
  input.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  catalog.add(duckdb::CreateScalarFunctionInfo(std::move(input)));
  catalog.add(duckdb::CreateTableFunctionInfo(
      duckdb::TableFunction(row_table_function, {duckdb::LogicalType::UBIGINT}, scan_row_table,
                            bind_row_table, start_row_table)));
}

}  // namespace weir::row_plans
