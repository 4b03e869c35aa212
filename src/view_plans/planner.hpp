#pragma once

#include <duckdb/planner/bound_statement.hpp>

#include "circuits/plan.hpp"
#include "rows/type.hpp"

namespace duckdb {
class Binder;
class LogicalGet;
}  // namespace duckdb

/// Turns a bound query into the plan of a circuit. The plan follows from the query's text and its
/// sources' columns alone, never from statistics, so a later start makes the same one.
namespace weir::view_plans {

/// A table, a view or a stream that the query reads.
struct Source {
  std::string name;
  /// It never takes a row back.
  bool is_append_only = false;
  /// See `circuits/record_rules.hpp`.
  bool keeps_latest = false;
  std::optional<int64_t> dedupe_window_ms;
  /// Changes if its rules change in a way that the others do not tell.
  std::string rules;
  /// Empty if it has none.
  std::string watermark_column;
  duckdb::LogicalType watermark_type;
  std::vector<std::string> key;
};

struct Request {
  duckdb::ClientContext& context;
  duckdb::Binder& binder;
  std::vector<Source> sources;
  /// The place among those of what a scan reads, if it is one of them.
  std::function<std::optional<size_t>(const duckdb::LogicalGet&)> source_of;
  /// The result is cast to these.
  std::vector<rows::Field> columns;
  bool emits_on_close = false;
  /// Each step of the query gets operators of its own: none are shared, fused or specialised. Views
  /// that were built so have their state in that form.
  bool is_literal = false;
};

/// Ends the message with which a construct is refused.
constexpr std::string_view refresh_advice = "; give the view the option refresh";

/// It takes the bound plan apart. Raises 0A000 for a query that cannot be incremental.
[[nodiscard]] std::shared_ptr<const circuits::Plan> make_plan(const Request& request,
                                                              duckdb::BoundStatement& bound);

}  // namespace weir::view_plans
