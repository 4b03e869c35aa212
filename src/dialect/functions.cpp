#include "dialect/functions.hpp"

#include <fmt/format.h>

#include <duckdb/common/types/timestamp.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/database.hpp>
#include <thread>

#include "dialect/duckdb_errors.hpp"
#include "dialect/intervals.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/kernels.hpp"
#include "dialect/lexer.hpp"
#include "dialect/operators.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/text_functions.hpp"
#include "dialect/time_windows.hpp"
#include "dialect/to_char.hpp"
#include "dialect/value_functions.hpp"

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

duckdb::Value optional_setting(duckdb::ClientContext& context, const Values& arguments) {
  const auto setting = Settings::find(duckdb::StringValue::Get(arguments[0]));
  if (!setting && arguments[1].GetValue<bool>()) return duckdb::Value();
  return std::string(session_of(context).settings[or_raise(setting)]);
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

/// An offset in text counts west, as in POSIX, and an interval counts east.
void zone_names(DataChunk& arguments, ExpressionState&, Vector& result) {
  const auto name_of = [&](const std::string& zone) {
    const Settings zoned = or_raise(Settings().with(or_raise(Settings::find("TimeZone")), zone));
    return StringVector::AddString(result, zoned.time_zone());
  };
  if (arguments.data[0].GetType() == LogicalType::INTERVAL) {
    return map_values<duckdb::interval_t>(arguments, result, [&](duckdb::interval_t offset) {
      if (offset.months != 0 || offset.days != 0) {
        raise(refuse(Condition::invalid_parameter_value,
                     "interval time zone must not include months or days"));
      }
      return name_of(fmt::format("{:f}", static_cast<double>(offset.micros) / 3.6e9));
    });
  }
  map_values<string_t>(arguments, result, [&](const string_t& zone) {
    const std::string_view text = view(zone);
    const size_t digit = text.find_first_of("0123456789");
    if (digit == std::string_view::npos) return StringVector::AddString(result, zone);
    return name_of((digit < 2 ? "UTC" : "") + std::string(text));
  });
}

void moments_to_char(DataChunk& arguments, ExpressionState& state, Vector& result) {
  const size_t count = arguments.size();
  const bool has_zone = arguments.data[0].GetType() == LogicalType::TIMESTAMP_TZ;
  Vector clocks(LogicalType::TIMESTAMP, count);
  duckdb::VectorOperations::Cast(state.GetContext(), arguments.data[0], clocks, count);
  const auto format = [&](int64_t instant, int64_t local, const string_t& pattern) {
    if (instant == infinite<int64_t> || instant == -infinite<int64_t>) {
      raise(refuse(Condition::datetime_field_overflow, "to_char takes only finite timestamps"));
    }
    const auto offset = has_zone ? std::optional((local - instant) / 1'000'000) : std::nullopt;
    return StringVector::AddString(result, or_raise(format_moment(local, offset, view(pattern))));
  };
  fill(arguments, result, format, Operand<int64_t>(has_zone ? arguments.data[0] : clocks, count),
       Operand<int64_t>(clocks, count), Operand<string_t>(arguments.data[1], count));
}

void numbers_to_char(DataChunk& arguments, ExpressionState& state, Vector& result) {
  const size_t count = arguments.size();
  Vector texts(LogicalType::VARCHAR, count);
  duckdb::VectorOperations::Cast(state.GetContext(), arguments.data[0], texts, count);
  const auto format = [&](const string_t& number, const string_t& pattern) {
    return StringVector::AddString(
        result, or_raise(format_number(or_raise(parse_decimal(view(number))), view(pattern))));
  };
  fill(arguments, result, format, Operand<string_t>(texts, count),
       Operand<string_t>(arguments.data[1], count));
}

void read_clock(DataChunk& arguments, ExpressionState&, Vector& result) {
  for (size_t row = 0; row < arguments.size(); ++row) {
    duckdb::FlatVector::GetData<duckdb::timestamp_tz_t>(result)[row] =
        duckdb::timestamp_tz_t(duckdb::Timestamp::GetCurrentTimestamp());
  }
}

void install_time_functions(const SystemCatalog& catalog) {
  // DuckDB compares intervals by way of this, and its own misjudges parts that differ in sign.
  catalog.overloads("normalized_interval")
      .front()
      .SetFunctionCallback([](DataChunk& arguments, ExpressionState&, Vector& result) {
        map_values<Interval>(arguments, result, justify);
      });
  ScalarFunction clock("clock_timestamp", {}, LogicalType::TIMESTAMP_TZ, read_clock);
  clock.SetStability(duckdb::FunctionStability::VOLATILE);
  catalog.add(clock);
  add_macro(catalog, {"weir_rounded_now", "places",
                      "to_timestamp(0) + to_microseconds(round(epoch_us(now()), places - 6))"});
  catalog.add(duckdb::DefaultMacro{
      "main",
      "make_interval",
      {},
      {{"years", "0"},
       {"months", "0"},
       {"weeks", "0"},
       {"days", "0"},
       {"hours", "0"},
       {"mins", "0"},
       {"secs", "0"}},
      R"(to_years(years::INT) + to_months(months::INT) + to_weeks(weeks::INT) + to_days(days::INT)
         + to_hours(hours::INT) + to_minutes(mins::INT)
         + to_microseconds((secs::DOUBLE * 1000000)::BIGINT))"});
  const LogicalType text = LogicalType::VARCHAR;
  duckdb::ScalarFunctionSet zone_name(zone_name_function);
  for (const LogicalType& given : {text, LogicalType(LogicalType::INTERVAL)}) {
    ScalarFunction overload({given}, text, zone_names);
    overload.SetFallible();
    zone_name.AddFunction(std::move(overload));
  }
  catalog.add(duckdb::CreateScalarFunctionInfo(std::move(zone_name)));
  catalog.add(ScalarFunction("to_char", {LogicalType::ANY, text}, text,
                             [](DataChunk& arguments, ExpressionState& state, Vector& result) {
                               const bool is_moment = arguments.data[0].GetType().IsTemporal();
                               (is_moment ? moments_to_char : numbers_to_char)(arguments, state,
                                                                               result);
                             }));
  // DuckDB's time_bucket follows the session's zone, where this counts every day as 24 hours.
  catalog.add(duckdb::DefaultMacro{"main", "date_bin", {"stride", "source", "origin"}, {}, R"(
      CASE WHEN date_part('year', stride::INTERVAL) <> 0 OR date_part('month', stride::INTERVAL) <> 0
        THEN error('strides of months or years are not supported')
      WHEN epoch_us(stride::INTERVAL) <= 0 THEN error('stride must be greater than zero')
      ELSE source - to_microseconds(
        ((epoch_us(source) - epoch_us(cast_to_type(origin, source))) % epoch_us(stride::INTERVAL)
          + epoch_us(stride::INTERVAL)) % epoch_us(stride::INTERVAL)) END)"});
}

}  // namespace

void install_functions(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  ScalarFunction setting("current_setting", {LogicalType::VARCHAR}, LogicalType::VARCHAR,
                         current_setting);
  setting.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  setting.SetFallible();
  catalog.overloads("current_setting") = {
      setting, by_row("current_setting", {LogicalType::VARCHAR, LogicalType::BOOLEAN},
                      LogicalType::VARCHAR, optional_setting, 2)};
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

  install_time_functions(catalog);
  install_time_windows(catalog);
  install_text_functions(database);
  install_operators(database);
  install_jsonb(database);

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

const Settings& published_settings(duckdb::ClientContext& context) {
  return session_of(context).settings;
}

void publish_session(duckdb::ClientContext& context, const Settings& settings, int32_t process_id) {
  session_of(context).settings = settings;
  session_of(context).process_id = process_id;
}

}  // namespace weir::sql
