#pragma once

#include <duckdb/planner/expression.hpp>
#include <span>

#include "tables/definitions.hpp"

namespace duckdb {
class Binder;
class CatalogEntry;
}  // namespace duckdb

/// Which function a call means. Failures are raised.
namespace weir::sql_streams {

[[nodiscard]] std::vector<std::string> search_path_of(duckdb::ClientContext& context);

/// The routines of this name, in the order of their schemas. One hides a later with its inputs.
[[nodiscard]] std::vector<tables::RoutineHandle> routines_named(
    const tables::Definitions& definitions, std::span<const std::string> schemas,
    std::string_view name);

/// DuckDB's or Weir's own function, macro or aggregate, or null.
[[nodiscard]] duckdb::CatalogEntry* find_builtin(duckdb::ClientContext& context,
                                                 duckdb::CatalogType kind, const std::string& name);
/// Whether PostgreSQL has a function of this name too. If so, the built-in comes before a user's
/// that fits no better. Any other must give way, since users have no reason to avoid its name.
[[nodiscard]] bool is_postgres_function(std::string_view name);

struct CallArgument {
  /// `alias` is that of the argument's expression.
  CallArgument(std::string_view alias, duckdb::LogicalType given);

  /// Empty if it is given by place.
  std::string name;
  /// It may be that of a literal, or unknown.
  duckdb::LogicalType type;
};

struct Overload {
  tables::RoutineHandle routine;
  /// For each input, the argument that gives it, or none for its default.
  std::vector<std::optional<size_t>> sources;
  /// Of the conversions.
  int64_t cost = 0;
};

/// Negative if there is no implicit conversion.
[[nodiscard]] int64_t conversion_cost(duckdb::ClientContext& context,
                                      const duckdb::LogicalType& from,
                                      const duckdb::LogicalType& to);

/// The function that fits best, if any fits.
[[nodiscard]] std::optional<Overload> choose_overload(
    duckdb::ClientContext& context, std::span<const tables::RoutineHandle> candidates,
    std::span<const CallArgument> arguments);

[[noreturn]] void raise_no_overload(std::string_view name, std::span<const CallArgument> arguments);

[[nodiscard]] duckdb::unique_ptr<duckdb::ParsedExpression> parse_default(
    const tables::Routine::Parameter& input);

/// Lives while a default is bound, which may call a function whose default calls the first.
class DefaultNesting {
 public:
  DefaultNesting();
  ~DefaultNesting();
  DefaultNesting(const DefaultNesting&) = delete;
  DefaultNesting& operator=(const DefaultNesting&) = delete;
};

}  // namespace weir::sql_streams
