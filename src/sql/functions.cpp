#include "sql/functions.hpp"

#include <fmt/format.h>

#include <charconv>
#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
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

struct PublishedSettings final : duckdb::ClientContextState {
  Settings settings;
};

Settings& settings_of(duckdb::ClientContext& context) {
  return context.registered_state->GetOrCreate<PublishedSettings>("weir_settings")->settings;
}

void current_setting(DataChunk& arguments, ExpressionState& state, Vector& result) {
  const Settings& settings = settings_of(state.GetContext());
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

/// Reads PostgreSQL's hex and escape formats.
std::optional<std::string> parse_bytea(std::string_view text) {
  std::string bytes;
  const auto take_byte = [&](size_t length, int base) {
    const std::string_view digits = text.substr(0, length);
    uint8_t byte = 0;
    const auto read = std::from_chars(digits.begin(), digits.end(), byte, base);
    bytes += static_cast<char>(byte);
    text.remove_prefix(digits.size());
    return digits.size() == length && read.ec == std::errc() && read.ptr == digits.end();
  };
  const bool is_hex = text.starts_with("\\x");
  if (is_hex) text.remove_prefix(2);
  while (!text.empty()) {
    if (is_hex) {
      if (!take_byte(2, 16)) return std::nullopt;
    } else if (text.front() != '\\' || text.starts_with("\\\\")) {
      bytes += text.front();
      text.remove_prefix(text.front() == '\\' ? 2 : 1);
    } else {
      text.remove_prefix(1);
      if (!take_byte(3, 8)) return std::nullopt;
    }
  }
  return bytes;
}

bool cast_to_bytea(Vector& source, Vector& result, duckdb::idx_t count,
                   duckdb::CastParameters& parameters) {
  const Operand<string_t> texts(source, count);
  bool all_converted = true;
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (size_t row = 0; row < count; ++row) {
    const auto bytes = texts.has(row) ? parse_bytea(view(texts[row])) : std::nullopt;
    if (bytes) {
      duckdb::FlatVector::GetData<string_t>(result)[row] =
          StringVector::AddStringOrBlob(result, *bytes);
      continue;
    }
    duckdb::FlatVector::SetNull(result, row, true);
    if (!texts.has(row)) continue;
    const auto refusal = refuse(Condition::invalid_text_representation,
                                "invalid input syntax for type bytea; write it as '\\x01ab'");
    if (parameters.error_message == nullptr) raise(refusal);
    *parameters.error_message = refusal.error().message;
    all_converted = false;
  }
  if (source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR) {
    result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  }
  return all_converted;
}

}  // namespace

void install_functions(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  ScalarFunction setting("current_setting", {LogicalType::VARCHAR}, LogicalType::VARCHAR,
                         current_setting);
  setting.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  setting.SetFallible();
  catalog.overloads("current_setting") = {setting};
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

  database.config.GetCastFunctions().RegisterCastFunction(LogicalType::VARCHAR, LogicalType::BLOB,
                                                          cast_to_bytea);
}

void publish_settings(duckdb::ClientContext& context, const Settings& settings) {
  settings_of(context) = settings;
}

}  // namespace weir::sql
