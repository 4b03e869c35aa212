#include "sql_streams/routine_calls.hpp"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/sandbox.hpp"
#include "dialect/syntax.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/user_calls.hpp"
#include "rows/vectors.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/routine_entries.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/table_access.hpp"
#include "sql_streams/unserialisable.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.
using tables::Routine;
using tables::RoutineHandle;
using BoundArguments = duckdb::vector<unique_ptr<Expression>>;

constexpr const char* rows_of_inputs = "weir_routine_rows";
constexpr const char* rows_of_nothing = "weir_routine_scan";

struct RoutinePlan final : TableFunctionData {
  explicit RoutinePlan(RoutineHandle called) : routine(std::move(called)) {}

  [[nodiscard]] unique_ptr<FunctionData> Copy() const override {
    return make_uniq<RoutinePlan>(routine);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return routine_called(&other) == routine;
  }
  [[nodiscard]] bool SupportStatementCache() const override { return false; }

  RoutineHandle routine;
};

unique_ptr<RoutinePlan> plan_call(ClientContext& context, RoutineHandle routine) {
  Statement& statement = *Statement::current(context);
  statement.access()->join();
  if (routine->volatility == Routine::Volatility::is_volatile)
    statement.calls_volatile_routine = true;
  return make_uniq<RoutinePlan>(std::move(routine));
}

void call_routine(ClientContext& context, const RoutineHandle& routine, rows::RowView arguments,
                  const std::function<void(rows::RowView)>& take) {
  if (context.IsInterrupted()) throw InterruptException();
  if (routine->is_strict && std::ranges::any_of(arguments, &rows::Datum::is_null)) return;
  Statement::current(context)->access()->call(routine, arguments, take);
}

// As scalar functions.

struct Candidates final : ScalarFunctionInfo {
  std::vector<RoutineHandle> routines;
  ScalarFunctionCatalogEntry* builtin = nullptr;
};

/// Stands for the call until `bind_expression` puts the built-in function in its place.
struct BuiltinPlan final : TableFunctionData {
  BuiltinPlan(ScalarFunctionCatalogEntry& chosen, Binder& caller) : entry(chosen), binder(caller) {}

  ScalarFunctionCatalogEntry& entry;
  Binder& binder;
};

bool builtin_wins(ClientContext& context, ScalarFunctionCatalogEntry& builtin,
                  std::span<const CallArgument> arguments, int64_t users_cost) {
  if (!is_postgres_function(builtin.name)) return false;
  return std::ranges::any_of(builtin.functions.functions, [&](const ScalarFunction& function) {
    const size_t fixed = function.arguments.size();
    if (arguments.size() < fixed || (arguments.size() > fixed && !function.HasVarArgs())) {
      return false;
    }
    int64_t total = 0;
    for (size_t place = 0; place < arguments.size(); ++place) {
      const int64_t cost =
          conversion_cost(context, arguments[place].type,
                          place < fixed ? function.arguments[place] : function.varargs);
      if (cost < 0 || !arguments[place].name.empty()) return false;
      total += cost;
    }
    return total <= users_cost;
  });
}

LogicalType scalar_type_of(const Routine& routine) {
  if (routine.outputs.empty()) return LogicalType::VARCHAR;
  if (routine.outputs.size() == 1) return routine.outputs.front().type.logical;
  child_list_t<LogicalType> fields;
  for (const rows::Field& output : routine.outputs) {
    fields.emplace_back(output.name, output.type.logical);
  }
  return LogicalType::STRUCT(std::move(fields));
}

unique_ptr<Expression> bind_default(Binder& binder, const Routine::Parameter& input) {
  const DefaultNesting nesting;
  auto expression = parse_default(input);
  const auto inner = Binder::CreateBinder(binder.context, &binder);
  ConstantBinder constants(*inner, binder.context, "DEFAULT");
  constants.target_type = input.type.logical;
  return constants.Bind(expression);
}

unique_ptr<FunctionData> bind_scalar_call(ScalarFunctionBindInput& input, ScalarFunction& function,
                                          BoundArguments& given) {
  ClientContext& context = input.binder.context;
  const auto& candidates = function.function_info->Cast<Candidates>();
  std::vector<CallArgument> arguments;
  for (const auto& argument : given) {
    arguments.emplace_back(argument->GetAlias(),
                           ExpressionBinder::GetExpressionReturnType(*argument));
  }
  const std::optional<Overload> chosen = choose_overload(context, candidates.routines, arguments);
  if (candidates.builtin != nullptr &&
      (!chosen || builtin_wins(context, *candidates.builtin, arguments, chosen->cost))) {
    return make_uniq<BuiltinPlan>(*candidates.builtin, input.binder);
  }
  if (!chosen) raise_no_overload(function.name, arguments);
  const Routine& routine = *chosen->routine;
  if (routine.returns == Routine::Returns::set) {
    sql::raise(sql::Failure{
        sql::Condition::feature_not_supported,
        fmt::format("function {} returns a set, so it must be called in FROM, or by itself",
                    routine.name),
        fmt::format("Write SELECT * FROM {}(...).", routine.name)});
  }
  BoundArguments inputs;
  for (size_t place = 0; place < routine.inputs.size(); ++place) {
    const std::optional<size_t> source = chosen->sources[place];
    inputs.push_back(source ? std::move(given[*source])
                            : bind_default(input.binder, routine.inputs[place]));
    inputs.back()->ClearAlias();
    function.arguments.push_back(routine.inputs[place].type.logical);
  }
  given = std::move(inputs);
  function.varargs = LogicalType::INVALID;
  function.SetReturnType(scalar_type_of(routine));
  if (routine.volatility != Routine::Volatility::is_volatile &&
      Statement::current(context)->access()->may_fold_calls()) {
    function.SetStability(FunctionStability::CONSISTENT_WITHIN_QUERY);
  }
  input.binder.SetAlwaysRequireRebind();
  return plan_call(context, chosen->routine);
}

unique_ptr<Expression> bind_builtin_instead(FunctionBindExpressionInput& input) {
  const auto* plan = dynamic_cast<const BuiltinPlan*>(input.bind_data.get());
  if (plan == nullptr) return nullptr;
  ErrorData error;
  auto bound =
      FunctionBinder(plan->binder)
          .BindScalarFunction(plan->entry, std::move(input.children), error, false, &plan->binder);
  if (!bound) error.Throw();
  return bound;
}

void run_scalar_calls(DataChunk& chunk, ExpressionState& state, Vector& result) {
  const RoutineHandle routine =
      routine_called(state.expr.Cast<BoundFunctionExpression>().bind_info.get());
  const size_t width = routine->outputs.size();
  chunk.Flatten();
  result.SetVectorType(VectorType::FLAT_VECTOR);
  rows::Row arguments(routine->inputs.size());
  for (size_t row = 0; row < chunk.size(); ++row) {
    rows::read_row(chunk, row, arguments);
    bool has_value = false;
    call_routine(state.GetContext(), routine, arguments, [&](rows::RowView values) {
      if (std::exchange(has_value, true) || width == 0) return;
      for (size_t place = 0; place < width; ++place) {
        rows::write(values[place], width == 1 ? result : *StructVector::GetEntries(result)[place],
                    row);
      }
    });
    if (width == 0) {
      rows::write(void_result_of(*routine), result, row);
    } else if (!has_value) {
      FlatVector::SetNull(result, row, true);
    }
  }
  if (chunk.size() == 1) result.SetVectorType(VectorType::CONSTANT_VECTOR);
}

// In FROM.

/// Binds a copy, since the binder of table functions will bind the argument itself.
LogicalType type_of_argument(Binder& binder, ParsedExpression& argument) {
  if (const auto* constant = sql::as<ConstantExpression>(argument);
      constant != nullptr && constant->value.IsNull()) {
    return LogicalType::SQLNULL;
  }
  auto copy = argument.Copy();
  const auto inner = Binder::CreateBinder(binder.context, &binder);
  try {
    return ExpressionBinder::GetExpressionReturnType(
        *ExpressionBinder(*inner, binder.context).Bind(copy));
  } catch (const ParameterNotResolvedException&) {
    return LogicalType::UNKNOWN;
  }
}

Overload choose_table_call(Binder& binder, const FunctionExpression& call) {
  ClientContext& context = binder.context;
  std::string name = call.function_name;
  if (name.ends_with(sql::qualified_call_mark)) name.pop_back();
  std::vector<RoutineHandle> candidates;
  const Statement* const statement = Statement::current(context);
  if (statement != nullptr && statement->access() != nullptr &&
      (call.catalog.empty() || call.catalog == sql::database_name)) {
    candidates = routines_named(
        statement->access()->definitions(),
        call.schema.empty() ? search_path_of(context) : std::vector{call.schema}, name);
  }
  if (candidates.empty() && (find_builtin(context, CatalogType::TABLE_FUNCTION_ENTRY, name) ||
                             find_builtin(context, CatalogType::SCALAR_FUNCTION_ENTRY, name))) {
    sql::or_raise(sql::check_table_function(name));
  }
  std::vector<CallArgument> arguments;
  for (const auto& argument : call.children) {
    arguments.emplace_back(argument->GetAlias(), type_of_argument(binder, *argument));
  }
  std::optional<Overload> chosen = choose_overload(context, candidates, arguments);
  if (!chosen) raise_no_overload(name, arguments);
  return *std::move(chosen);
}

unique_ptr<TableRef> replace_table_call(ClientContext& /*context*/, TableFunctionBindInput& input) {
  const auto& call = input.ref.function->Cast<FunctionExpression>().filter;
  const Overload chosen = choose_table_call(*input.binder, call->Cast<FunctionExpression>());
  const Routine& routine = *chosen.routine;
  auto inputs = make_uniq<SelectNode>();
  inputs->from_table = make_uniq<EmptyTableRef>();
  for (size_t place = 0; place < routine.inputs.size(); ++place) {
    const std::optional<size_t> source = chosen.sources[place];
    auto value = source ? call->Cast<FunctionExpression>().children[*source]->Copy()
                        : parse_default(routine.inputs[place]);
    value->ClearAlias();
    inputs->select_list.push_back(
        sql::cast_to(routine.inputs[place].type.logical, std::move(value)));
  }
  auto id = make_uniq<ConstantExpression>(Value::UBIGINT(routine.id.value));
  auto table = make_uniq<TableFunctionRef>();
  table->with_ordinality = input.ref.with_ordinality;
  if (routine.inputs.empty()) {
    table->function = sql::call(rows_of_nothing, std::move(id));
    return table;
  }
  auto query = make_uniq<SubqueryExpression>();
  query->subquery_type = SubqueryType::SCALAR;
  query->subquery = make_uniq<SelectStatement>();
  query->subquery->node = std::move(inputs);
  table->function = sql::call(rows_of_inputs, std::move(id), std::move(query));
  return table;
}

duckdb::vector<LogicalType> column_types_of(const Routine& routine) {
  duckdb::vector<LogicalType> types;
  for (const rows::Field& output : routine.outputs) types.push_back(output.type.logical);
  if (types.empty()) types.emplace_back(LogicalType::VARCHAR);
  return types;
}

unique_ptr<FunctionData> bind_table_call(ClientContext& context, TableFunctionBindInput& input,
                                         duckdb::vector<LogicalType>& types,
                                         duckdb::vector<string>& names) {
  const RoutineHandle& routine = Statement::current(context)->access()->definitions().routines.at(
      tables::ObjectId(UBigIntValue::Get(input.inputs.front())));
  types = column_types_of(*routine);
  for (const rows::Field& output : routine->outputs) names.push_back(output.name);
  // A column with no name takes the table's.
  if (names.empty() || names.front().empty()) names = {input.ref.alias};
  return plan_call(context, routine);
}

/// The rows of one call after another.
class CallRows final : public LocalTableFunctionState {
 public:
  CallRows(ClientContext& context, RoutineHandle routine)
      : context_(context),
        routine_(std::move(routine)),
        rows_(context, column_types_of(*routine_)) {
    pending_.Initialize(context, rows_.Types());
    given_.Initialize(context, rows_.Types());
  }

  /// Gives the next rows of the calls for `inputs`. False once there are no more.
  bool next(DataChunk& inputs, DataChunk& output) {
    given_.Reset();
    while (!(has_called_ && rows_.Scan(position_, given_))) {
      has_called_ = next_input_ < inputs.size();
      if (!has_called_) {
        next_input_ = 0;
        return false;
      }
      call(inputs, next_input_++);
    }
    for (size_t place = 0; place < given_.ColumnCount(); ++place) {
      output.data[place].Reference(given_.data[place]);
    }
    output.SetCardinality(given_.size());
    return true;
  }

  bool is_finished = false;

 private:
  void call(DataChunk& inputs, size_t row) {
    rows::Row arguments;
    for (size_t place = 0; place < routine_->inputs.size(); ++place) {
      arguments.push_back(rows::to_datum(inputs.GetValue(place, row)));
    }
    rows_.Reset();
    const rows::Row no_outputs{rows::Datum(std::string_view())};
    call_routine(context_, routine_, arguments, [&](rows::RowView values) {
      if (routine_->outputs.empty()) return;
      rows::append_row(values, pending_);
      if (pending_.size() == STANDARD_VECTOR_SIZE) flush();
    });
    if (routine_->returns != Routine::Returns::set && pending_.size() == 0) {
      rows::append_row(routine_->outputs.empty() ? no_outputs : rows::Row(pending_.ColumnCount()),
                       pending_);
    }
    flush();
    rows_.InitializeScan(position_, ColumnDataScanProperties::DISALLOW_ZERO_COPY);
  }

  void flush() {
    if (pending_.size() > 0) rows_.Append(pending_);
    pending_.Reset();
  }

  ClientContext& context_;
  const RoutineHandle routine_;
  ColumnDataCollection rows_;
  ColumnDataScanState position_;
  DataChunk pending_;
  DataChunk given_;
  size_t next_input_ = 0;
  bool has_called_ = false;
};

TableFunction table_call_function(const char* name, const duckdb::vector<LogicalType>& parameters) {
  TableFunction function(name, parameters, nullptr, bind_table_call);
  function.init_local = [](ExecutionContext& context, TableFunctionInitInput& input,
                           GlobalTableFunctionState*) -> unique_ptr<LocalTableFunctionState> {
    return make_uniq<CallRows>(context.client, routine_called(input.bind_data.get()));
  };
  refuse_serialising(function);
  return function;
}

}  // namespace

RoutineHandle routine_called(const FunctionData* bind_data) {
  const auto* plan = dynamic_cast<const RoutinePlan*>(bind_data);
  return plan == nullptr ? nullptr : plan->routine;
}

std::unique_ptr<CatalogEntry> make_routine_entry(SchemaCatalogEntry& parent, const string& name,
                                                 std::vector<RoutineHandle> candidates,
                                                 CatalogEntry* builtin) {
  auto known = make_shared_ptr<Candidates>();
  known->routines = std::move(candidates);
  known->builtin = dynamic_cast<ScalarFunctionCatalogEntry*>(builtin);
  ScalarFunction function(name, {}, LogicalType::VARCHAR, run_scalar_calls);
  function.varargs = LogicalType::ANY;
  function.function_info = std::move(known);
  function.SetBindExtendedCallback(bind_scalar_call);
  function.SetBindExpressionCallback(bind_builtin_instead);
  function.SetNullHandling(FunctionNullHandling::SPECIAL_HANDLING);
  function.SetVolatile();
  function.SetFallible();
  refuse_serialising(function);
  CreateScalarFunctionInfo info(std::move(function));
  return std::make_unique<ScalarFunctionCatalogEntry>(parent.catalog, parent, info);
}

rows::Datum void_result_of(const Routine& routine) {
  return routine.language == Routine::Language::sql ? rows::Datum()
                                                    : rows::Datum(std::string_view());
}

void install_routine_rows(DatabaseInstance& instance) {
  TableFunction wrapper(sql::user_rows_function, {}, nullptr);
  wrapper.bind_replace = replace_table_call;

  TableFunction of_inputs =
      table_call_function(rows_of_inputs, {LogicalType::UBIGINT, LogicalType::TABLE});
  of_inputs.in_out_function = [](ExecutionContext&, TableFunctionInput& input, DataChunk& inputs,
                                 DataChunk& output) {
    return input.local_state->Cast<CallRows>().next(inputs, output)
               ? OperatorResultType::HAVE_MORE_OUTPUT
               : OperatorResultType::NEED_MORE_INPUT;
  };

  TableFunction of_nothing = table_call_function(rows_of_nothing, {LogicalType::UBIGINT});
  of_nothing.function = [](ClientContext&, TableFunctionInput& input, DataChunk& output) {
    auto& rows = input.local_state->Cast<CallRows>();
    DataChunk one_call;
    one_call.SetCardinality(1);
    rows.is_finished = rows.is_finished || !rows.next(one_call, output);
  };

  for (const TableFunction& function : {wrapper, of_inputs, of_nothing}) {
    sql::SystemCatalog(instance).add(CreateTableFunctionInfo(function));
  }
}

}  // namespace weir::sql_streams
