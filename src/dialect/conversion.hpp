#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/types/value.hpp>
#include <memory>
#include <string_view>
#include <vector>

#include "dialect/values.hpp"

/// Between DuckDB's types and values and those that clients see. Failures are raised.
namespace weir::sql {

struct Query;

/// DuckDB's integers and text under the names `oid` and `"char"`, which the catalog's columns have.
[[nodiscard]] duckdb::LogicalType oid_type();
[[nodiscard]] duckdb::LogicalType character_type();

/// What a NUMERIC without a precision is held in.
[[nodiscard]] duckdb::LogicalType bare_numeric_type();
[[nodiscard]] bool is_bare_numeric(const duckdb::LogicalType& type);
/// Whether it is a bare NUMERIC or a product of one. Such values print without trailing zeros.
[[nodiscard]] bool has_spare_places(const duckdb::LogicalType& type);

/// The elements, entries or fields of a nested value that is not NULL.
[[nodiscard]] const duckdb::vector<duckdb::Value>& children_of(const duckdb::Value& value);

/// A list of scalars is an array, and any other nested type is json.
[[nodiscard]] Type client_type(const duckdb::LogicalType& type);
/// See `Column::modifier`.
[[nodiscard]] int32_t type_modifier(const duckdb::LogicalType& type);

/// What clients are told of the result of `query`, which has been bound to `names` and `types`.
[[nodiscard]] std::vector<Column> result_columns(const Query& query,
                                                 const std::vector<std::string>& names,
                                                 const std::vector<duckdb::LogicalType>& types);

[[nodiscard]] duckdb::Value to_value(duckdb::ClientContext& context, Type type,
                                     const Argument& argument);

/// Puts an argument of the type `type` in a row of `target`, a flat vector of any type that it
/// casts to.
void store(duckdb::ClientContext& context, Type type, const Argument& argument,
           duckdb::Vector& target, size_t row);

/// A value to bind in place of a parameter whose own is not known yet.
[[nodiscard]] duckdb::Value sample_value(Type type);

/// Presents one column of a chunk in a client type's representation.
class ColumnConverter {
 public:
  /// The outcome is valid until the next call, and while `source` is.
  ColumnValues convert(duckdb::ClientContext& context, duckdb::Vector& source, size_t count,
                       Type type, bool is_utc);

 private:
  ColumnValues convert_arrays(duckdb::ClientContext& context, duckdb::Vector& source, size_t count,
                              Type type, bool is_utc);

  std::unique_ptr<ColumnConverter> element_converter_;
  ColumnValues elements_;
  duckdb::unique_ptr<duckdb::Vector> cast_;
  duckdb::unique_ptr<duckdb::Vector> local_times_;
  std::vector<std::string_view> texts_;
  std::vector<Number> numbers_;
  std::vector<ZonedTime> times_;
  std::vector<Uuid> uuids_;
  std::vector<uint32_t> oids_;
};

}  // namespace weir::sql
