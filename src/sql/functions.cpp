#include "sql/functions.hpp"

#include <fmt/format.h>

#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/database.hpp>
#include <thread>

#include "sql/duckdb_errors.hpp"
#include "sql/kernels.hpp"
#include "sql/lexer.hpp"
#include "sql/system_catalog.hpp"

namespace weir::sql {
namespace {

using duckdb::DataChunk;
using duckdb::ExpressionState;
using duckdb::LogicalType;
using duckdb::ScalarFunction;
using duckdb::string_t;
using duckdb::StringVector;
using duckdb::Vector;

struct PublishedSession final : duckdb::ClientContextState {
  Settings settings;
  int32_t process_id = 0;
};

PublishedSession& session_of(duckdb::ClientContext& context) {
  return *context.registered_state->GetOrCreate<PublishedSession>("weir_session");
}

void backend_process_id(DataChunk&, ExpressionState& state, Vector& result) {
  result.Reference(duckdb::Value::INTEGER(session_of(state.GetContext()).process_id));
}

void current_setting(DataChunk& arguments, ExpressionState& state, Vector& result) {
  const Settings& settings = session_of(state.GetContext()).settings;
  map_values<string_t>(arguments, result, [&](const string_t& name) {
    return StringVector::AddString(result, settings[or_raise(Settings::find(view(name)))]);
  });
}

/// DuckDB's own cannot be cancelled, and would hold up a shutdown.
void sleep_until_cancelled(DataChunk& arguments, ExpressionState& state, Vector& result) {
  constexpr int64_t step_milliseconds = 20;
  const Operand<int64_t> milliseconds(arguments.data[0], arguments.size());
  for (size_t row = 0; row < arguments.size(); ++row) {
    for (int64_t left = milliseconds.has(row) ? milliseconds[row] : 0; left > 0;
         left -= step_milliseconds) {
      if (state.GetContext().IsInterrupted()) throw duckdb::InterruptException();
      std::this_thread::sleep_for(std::chrono::milliseconds(std::min(left, step_milliseconds)));
    }
  }
  result.Reference(duckdb::Value(result.GetType()));
}

std::string similar_to_regex(std::string_view pattern) {
  std::string regex = "(?s)";
  bool is_escaped = false;
  bool in_brackets = false;
  for (const char character : pattern) {
    if (std::exchange(is_escaped, !is_escaped && character == '\\')) {
      regex += character;
    } else if (in_brackets || character == '[') {
      in_brackets = character != ']';
      regex += character;
    } else if (character == '%' || character == '_') {
      regex += character == '%' ? ".*" : ".";
    } else {
      if (character == '.' || character == '^' || character == '$') regex += '\\';
      regex += character;
    }
  }
  return regex;
}

void similar_patterns(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_values<string_t>(arguments, result, [&](const string_t& pattern) {
    return StringVector::AddString(result, similar_to_regex(view(pattern)));
  });
}

}  // namespace

void install_functions(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  ScalarFunction setting("current_setting", {LogicalType::VARCHAR}, LogicalType::VARCHAR,
                         current_setting);
  setting.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  setting.SetFallible();
  catalog.overloads("current_setting") = {setting};
  catalog.add(ScalarFunction("pg_backend_pid", {}, LogicalType::INTEGER, backend_process_id));
  catalog.overloads("sleep_ms").front().SetFunctionCallback(sleep_until_cancelled);
  catalog.overloads("version").front().SetFunctionCallback(
      [](DataChunk&, ExpressionState&, Vector& result) {
        // Drivers read the version that they can rely on from the start of this text.
        result.Reference(
            duckdb::Value(fmt::format("PostgreSQL {} (Weir {}, DuckDB {})", postgres_version,
                                      WEIR_RELEASE, duckdb::DuckDB::LibraryVersion())));
      });
  catalog.add(ScalarFunction(similar_pattern_function, {LogicalType::VARCHAR}, LogicalType::VARCHAR,
                             similar_patterns));

  const std::string user = quoted(default_user, '\'');
  for (const char* name : {"current_role", "current_user", "session_user", "user"}) {
    catalog.add(duckdb::DefaultMacro{"main", name, {}, {}, user.c_str()});
  }
  catalog.add(duckdb::DefaultMacro{"main",
                                   "convert_from",
                                   {"bytes", "encoding"},
                                   {},
                                   "if(upper(encoding) IN ('UTF8', 'UTF-8'), decode(bytes), "
                                   "error('encodings other than UTF8 are not supported'))"});
  // Connection pools call this. There are no advisory locks, so none is ever held.
  catalog.add(duckdb::DefaultMacro{"main", "pg_advisory_unlock_all", {}, {}, "''"});
}

void publish_session(duckdb::ClientContext& context, const Settings& settings, int32_t process_id) {
  session_of(context).settings = settings;
  session_of(context).process_id = process_id;
}

}  // namespace weir::sql
