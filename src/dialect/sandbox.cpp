#include "dialect/sandbox.hpp"

#include <algorithm>
#include <cmath>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/main/database.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/lexer.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {
namespace {

using duckdb::DataChunk;

constexpr std::string_view allowed_table_functions[] = {
    // Rows made from the arguments.
    "generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest",
    // Every stored version of a stream's rows.
    "history", "weir_erasure_scan",
    // The tenant's catalog, which DESCRIBE, information_schema and pg_catalog are views of.
    "duckdb_columns", "duckdb_constraints", "duckdb_databases", "duckdb_dependencies",
    "duckdb_functions", "duckdb_indexes", "duckdb_keywords", "duckdb_schemas", "duckdb_sequences",
    "duckdb_tables", "duckdb_types", "duckdb_views", "pg_timezone_names", "pragma_collations",
    "pragma_show", "pragma_table_info", "weir_catalog"};

/// These bind text as SQL behind the gate, or reach the instance's state.
constexpr const char* forbidden_scalar_functions[] = {"getvariable", "json_serialize_plan",
                                                      "write_log"};

std::unexpected<Failure> forbid(std::string_view function) {
  return refuse(
      Condition::insufficient_privilege,
      "the function {} is not available: SQL reads streams, and cannot reach the server's "
      "files, network or settings",
      function);
}

void disarm(duckdb::TableFunction& function) {
  function.init_global =
      [](duckdb::ClientContext&,
         duckdb::TableFunctionInitInput&) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    raise(forbid("behind this view or macro"));
  };
  // Listing columns binds every built-in view, so what those call must still bind.
  if (function.arguments.empty() && function.varargs.id() == duckdb::LogicalTypeId::INVALID) return;
  function.bind_replace = nullptr;
  function.bind_operator = nullptr;
  function.bind = [](duckdb::ClientContext&, duckdb::TableFunctionBindInput& input,
                     duckdb::vector<duckdb::LogicalType>&,
                     duckdb::vector<std::string>&) -> duckdb::unique_ptr<duckdb::FunctionData> {
    raise(forbid(input.table_function.name));
  };
}

void disarm(duckdb::ScalarFunction& function) {
  function.SetBindCallback(
      [](duckdb::ClientContext&, duckdb::ScalarFunction& bound,
         duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>&)
          -> duckdb::unique_ptr<duckdb::FunctionData> { raise(forbid(bound.name)); });
}

/// An argument as a size: an integer's value, or the bytes of a string or of a list's slots.
std::vector<double> sizes(DataChunk& arguments, size_t index, double absent) {
  std::vector<double> sizes(arguments.size(), absent);
  if (index >= arguments.ColumnCount()) return sizes;
  const auto read = [&]<typename Value>(Value, auto measure) {
    const Operand<Value> values(arguments.data[index], arguments.size());
    for (size_t row = 0; row < sizes.size(); ++row) {
      if (values.has(row)) sizes[row] = static_cast<double>(measure(values[row]));
    }
  };
  switch (arguments.data[index].GetType().InternalType()) {
    using enum duckdb::PhysicalType;
    case INT32:
      read(int32_t{}, std::identity());
      break;
    case INT64:
      read(int64_t{}, std::identity());
      break;
    case UINT64:
      read(uint64_t{}, std::identity());
      break;
    case VARCHAR:
      read(duckdb::string_t{}, [](const auto& text) { return text.GetSize(); });
      break;
    case LIST:
      read(duckdb::list_entry_t{}, [](const auto& list) { return list.length * 16; });
      break;
    default:
      break;
  }
  return sizes;
}

/// A function whose result can be far larger than its arguments.
struct Amplifier {
  const char* name;
  double (*result_bytes)(double first, double second, double third);
  /// Whether `result_bytes` is a worst case, too seldom met to add up over rows.
  bool is_worst_case = false;
};

double series_bytes(double start, double stop, double step) {
  return step == 0 ? 0 : 8 * (std::isnan(stop) ? start : (stop - start) / step);
}

constexpr Amplifier amplifiers[] = {
    {"repeat", [](double value, double times, double) { return value * times; }},
    {"lpad", [](double, double length, double) { return length; }},
    {"rpad", [](double, double length, double) { return length; }},
    {"bitstring", [](double, double length, double) { return length / 8; }},
    {"list_resize", [](double, double length, double) { return length * 16; }},
    {"array_resize", [](double, double length, double) { return length * 16; }},
    {"replace", [](double text, double from, double to) { return text / std::fmax(from, 1) * to; },
     true},
    {"regexp_replace", [](double text, double, double to) { return text * to; }, true},
    {"damerau_levenshtein", [](double left, double right, double) { return 8 * left * right; },
     true},
    {"range", series_bytes},
    {"generate_series", series_bytes},
};

void require_room(std::string_view function, double bytes, size_t max_bytes) {
  if (bytes <= static_cast<double>(max_bytes)) return;
  raise(refuse(Condition::out_of_memory,
               "out of memory: {} could build {:.0f} bytes at once, and the limit is {}; ask "
               "for less, or raise --memory",
               function, bytes, max_bytes));
}

void bound(duckdb::ScalarFunction& function, const Amplifier& amplifier, size_t max_bytes) {
  if (function.arguments[0].IsTemporal()) return;
  function.SetFallible();
  function.SetFunctionCallback(
      [&amplifier, max_bytes, builtin = function.GetFunctionCallback()](
          DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& result) {
        const auto first = sizes(arguments, 0, 0);
        const auto second = sizes(arguments, 1, std::nan(""));
        const auto third = sizes(arguments, 2, 1);
        double bytes = 0;
        for (size_t row = 0; row < first.size(); ++row) {
          const double more = amplifier.result_bytes(first[row], second[row], third[row]);
          bytes = amplifier.is_worst_case ? std::fmax(bytes, more) : bytes + std::fmax(0, more);
        }
        require_room(amplifier.name, bytes, max_bytes);
        builtin(arguments, state, result);
      });
}

/// The most that a pattern's places can add, from their widths and the largest arguments.
double padding_bytes(std::string_view pattern, bool is_printf, double longest, double greatest) {
  const char opener = is_printf ? '%' : '{';
  double bytes = 0;
  double width = 0;
  bool in_place = false;
  for (const char character : pattern) {
    const bool is_digit = in_place && character >= '0' && character <= '9';
    width = is_digit ? width * 10 + (character - '0') : 0;
    bytes += width;
    if (in_place && character == (is_printf ? '*' : '{')) bytes += greatest;
    if (character == opener) bytes += longest;
    const bool closes = is_printf ? character >= 'a' && character <= 'z' : character == '}';
    in_place = character == opener || (in_place && !closes);
  }
  return bytes;
}

void bound_padding(duckdb::ScalarFunction& function, size_t max_bytes) {
  function.SetFallible();
  function.SetFunctionCallback(
      [max_bytes, name = function.name, builtin = function.GetFunctionCallback()](
          DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& result) {
        double longest = 0;
        double greatest = 0;
        for (size_t index = 1; index < arguments.ColumnCount(); ++index) {
          double& most = arguments.data[index].GetType().IsIntegral() ? greatest : longest;
          for (const double size : sizes(arguments, index, 0))
            most = std::fmax(most, std::fabs(size));
        }
        const Operand<duckdb::string_t> patterns(arguments.data[0], arguments.size());
        for (size_t row = 0; row < arguments.size(); ++row) {
          if (!patterns.has(row)) continue;
          require_room(name,
                       padding_bytes(view(patterns[row]), name == "printf", longest, greatest),
                       max_bytes);
        }
        builtin(arguments, state, result);
      });
}

}  // namespace

Outcome<void> check_table_function(std::string_view name) {
  if (std::ranges::contains(allowed_table_functions, to_lower(name))) return {};
  return forbid(name);
}

bool is_reserved_table_function(std::string_view name) {
  constexpr std::string_view families[] = {"duckdb_",     "parquet_",     "pragma_",
                                           "read_blob",   "read_csv",     "read_json",
                                           "read_ndjson", "read_parquet", "read_text"};
  return name.empty() ||
         std::ranges::any_of(families, [&](auto start) { return name.starts_with(start); });
}

void install_sandbox(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  // These would read `FROM 'orders.csv'` as a file.
  database.config.replacement_scans.clear();
  catalog.schema().Scan(duckdb::CatalogType::TABLE_FUNCTION_ENTRY, [](duckdb::CatalogEntry& entry) {
    if (entry.type != duckdb::CatalogType::TABLE_FUNCTION_ENTRY) return;
    if (check_table_function(entry.name)) return;
    for (auto& overload : entry.Cast<duckdb::TableFunctionCatalogEntry>().functions.functions) {
      disarm(overload);
    }
  });
  for (const char* name : forbidden_scalar_functions) {
    for (auto& overload : catalog.overloads(name)) disarm(overload);
  }
  const size_t max_bytes = database.config.options.maximum_memory / 4;
  for (const char* name : {"format", "printf"}) {
    for (auto& overload : catalog.overloads(name)) bound_padding(overload, max_bytes);
  }
  for (const Amplifier& amplifier : amplifiers) {
    for (auto& overload : catalog.overloads(amplifier.name)) {
      bound(overload, amplifier, max_bytes);
    }
  }
}

}  // namespace weir::sql
