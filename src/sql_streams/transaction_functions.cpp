#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/system_catalog.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/routine_calls.hpp"
#include "sql_streams/routine_entries.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"
#include "sql_streams/unserialisable.hpp"
#include "tables/sequences.hpp"
#include "tables/transaction.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

struct TransactionCall final : FunctionData {
  explicit TransactionCall(TransactionFunction called) : function(called) {}

  [[nodiscard]] unique_ptr<FunctionData> Copy() const override {
    return make_uniq<TransactionCall>(function);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return transaction_function_called(&other) == function;
  }

  TransactionFunction function;
};

TableAccess* access_of(ClientContext& context) {
  const Statement* const statement = Statement::current(context);
  return statement == nullptr ? nullptr : statement->access();
}

bool uses_sequence(TransactionFunction function) {
  return function != TransactionFunction::serial_sequence &&
         function != TransactionFunction::trigger_depth;
}

/// A name may be a `regclass`, which does not become text by itself.
void take_name_as_text(ScalarFunction& bound, unique_ptr<Expression>& name) {
  bound.arguments.front() = LogicalType::VARCHAR;
  if (name->GetExpressionClass() != ExpressionClass::BOUND_CAST) return;
  auto& cast = name->Cast<BoundCastExpression>();
  if (cast.return_type.GetAlias() == "regclass" &&
      cast.child->return_type == LogicalType::VARCHAR) {
    name = std::move(cast.child);
  }
}

template <TransactionFunction function>
unique_ptr<FunctionData> bind_transaction_call(ScalarFunctionBindInput& input,
                                               ScalarFunction& bound,
                                               duckdb::vector<unique_ptr<Expression>>& arguments) {
  if (!arguments.empty()) take_name_as_text(bound, arguments.front());
  input.binder.SetAlwaysRequireRebind();
  if (uses_sequence(function)) {
    TableAccess* const access = access_of(input.binder.context);
    if (access == nullptr) {
      sql::raise(
          sql::refuse(sql::Condition::feature_not_supported, "{} cannot be used here", bound.name));
    }
    access->join();
  }
  return make_uniq<TransactionCall>(function);
}

int64_t use_sequence(tables::Transaction& transaction, TransactionFunction function,
                     std::span<const Value> arguments, std::span<const std::string> search_path) {
  if (function == TransactionFunction::lastval) return tables::last_value(transaction);
  const tables::SequenceHandle sequence = tables::sequence_named(
      *transaction.definitions(), StringValue::Get(arguments[0]), search_path);
  if (function == TransactionFunction::nextval) return tables::next_value(transaction, *sequence);
  if (function == TransactionFunction::currval)
    return tables::current_value(transaction, *sequence);
  const int64_t value = BigIntValue::Get(arguments[1]);
  tables::set_value(transaction, *sequence, value,
                    arguments.size() < 3 || BooleanValue::Get(arguments[2]));
  return value;
}

Value answer_call(TableAccess* access, TransactionFunction function,
                  std::span<const Value> arguments, std::span<const std::string> search_path) {
  // The statements of triggers do not run in DuckDB.
  if (function == TransactionFunction::trigger_depth) return Value::INTEGER(0);
  if (access == nullptr || std::ranges::any_of(arguments, &Value::IsNull)) return Value();
  if (function == TransactionFunction::serial_sequence) {
    const auto name = tables::serial_sequence(access->definitions(), StringValue::Get(arguments[0]),
                                              StringValue::Get(arguments[1]), search_path);
    return name ? Value(*name) : Value();
  }
  int64_t value = 0;
  access->with_transaction([&](tables::Transaction& transaction) {
    value = use_sequence(transaction, function, arguments, search_path);
  });
  return Value::BIGINT(value);
}

void run_transaction_calls(DataChunk& chunk, ExpressionState& state, Vector& result) {
  const TransactionFunction function =
      state.expr.Cast<BoundFunctionExpression>().bind_info->Cast<TransactionCall>().function;
  TableAccess* const access = access_of(state.GetContext());
  const std::vector<std::string> search_path = search_path_of(state.GetContext());
  result.SetVectorType(VectorType::FLAT_VECTOR);
  std::vector<Value> arguments;
  for (size_t row = 0; row < chunk.size(); ++row) {
    arguments.clear();
    for (const Vector& column : chunk.data) arguments.push_back(column.GetValue(row));
    result.SetValue(row, answer_call(access, function, arguments, search_path));
  }
}

template <TransactionFunction function>
ScalarFunction transaction_function(const char* name, duckdb::vector<LogicalType> parameters,
                                    const LogicalType& type = LogicalType::BIGINT) {
  ScalarFunction made(name, std::move(parameters), type, run_transaction_calls);
  made.SetBindExtendedCallback(bind_transaction_call<function>);
  made.SetNullHandling(FunctionNullHandling::SPECIAL_HANDLING);
  made.SetVolatile();
  made.SetFallible();
  refuse_serialising(made);
  return made;
}

}  // namespace

std::optional<TransactionFunction> transaction_function_called(const FunctionData* bind_data) {
  const auto* call = dynamic_cast<const TransactionCall*>(bind_data);
  return call == nullptr ? std::nullopt : std::optional(call->function);
}

void install_transaction_functions(DatabaseInstance& instance) {
  using enum TransactionFunction;
  const LogicalType name = LogicalType::ANY;
  const LogicalType number = LogicalType::BIGINT;
  const LogicalType text = LogicalType::VARCHAR;
  const sql::SystemCatalog catalog(instance);
  catalog.overloads("nextval") = {transaction_function<nextval>("nextval", {name})};
  catalog.overloads("currval") = {transaction_function<currval>("currval", {name})};
  catalog.add(transaction_function<lastval>("lastval", {}));
  catalog.add(transaction_function<setval>("setval", {name, number}));
  catalog.overloads("setval").push_back(
      transaction_function<setval>("setval", {name, number, LogicalType::BOOLEAN}));
  catalog.add(transaction_function<serial_sequence>("pg_get_serial_sequence", {name, text}, text));
  catalog.add(transaction_function<trigger_depth>("pg_trigger_depth", {}, LogicalType::INTEGER));
}

}  // namespace weir::sql_streams
