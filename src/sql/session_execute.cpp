#include <duckdb/common/types/value.hpp>

#include "rows/column_casts.hpp"
#include "sql/session.hpp"

/// PREPARE and EXECUTE, which share their statements with the extended protocol.
namespace weir::sql {
namespace {

Argument to_argument(duckdb::ClientContext& context, const duckdb::Value& value) {
  if (value.IsNull()) return {};
  if (value.type() == duckdb::LogicalType::BLOB) return duckdb::StringValue::Get(value);
  if (!value.type().IsNested()) {
    return Literal{value.CastAs(context, duckdb::LogicalType::VARCHAR).ToString()};
  }
  duckdb::Vector nested(value);
  return Literal{rows::as_json(nested, 1).GetValue(0).ToString()};
}

}  // namespace

Outcome<void> Session::run_prepare(const Prepare& statement) {
  std::vector<std::optional<Type>> declared;
  if (statement.types) {
    WEIR_LET(runner, workspace_.borrow());
    WEIR_LET(columns, runner->describe(*statement.types, {}));
    for (const Column& column : columns) declared.emplace_back(column.type);
  }
  WEIR_LET(prepared, prepare(statement.name, statement.text, std::move(declared)));
  if (std::holds_alternative<Query>(prepared->body) || prepared->change) return {};
  deallocate(statement.name);
  return refuse(Condition::syntax_error,
                "only a query, an INSERT, an UPDATE, a DELETE or a CALL can be prepared");
}

Session::Started Session::start_execute(const Execute& execute) {
  WEIR_LET(prepared, find_prepared(execute.name));
  // The extended protocol can prepare an EXECUTE of itself.
  if (std::holds_alternative<Execute>(prepared->body)) {
    return refuse(Condition::feature_not_supported, "EXECUTE cannot run another EXECUTE");
  }
  std::vector<Argument> arguments;
  if (execute.arguments) {
    WEIR_LET(runner, workspace_.borrow_reader());
    std::vector<duckdb::Value> values;
    WEIR_TRY(runner->evaluate(*execute.arguments, values));
    WEIR_TRY(runner->within([&](duckdb::ClientContext& context) {
      for (const duckdb::Value& value : values) arguments.push_back(to_argument(context, value));
      return Outcome<void>();
    }));
  }
  if (arguments.size() != prepared->parameter_types.size()) {
    return refuse(Condition::syntax_error,
                  R"(wrong number of parameters for prepared statement "{}": it takes {})",
                  execute.name, prepared->parameter_types.size());
  }
  return start(prepared, std::move(arguments));
}

}  // namespace weir::sql
