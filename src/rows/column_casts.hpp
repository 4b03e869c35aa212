#pragma once

#include <duckdb/common/types/vector.hpp>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "dialect/failure.hpp"

/// PostgreSQL's assignment casts: how a value becomes that of the column which it is written to.
namespace weir::rows {

struct CastTarget {
  /// For messages. It may be empty.
  std::string_view name;
  const duckdb::LogicalType& type;
  /// The type then only says how to read text, and no value is converted to it.
  bool is_inferred = false;
  /// It is a record's `_key` or `_value`.
  bool is_record_bytes = false;
};

/// Why one row of several was not written.
struct Misfit {
  size_t row = 0;
  sql::Failure failure;
};

/// Gives `source` the column's type, or for an inferred column whichever type keeps its values.
/// Text is read as a literal would be. The result may refer to the strings of `source`.
[[nodiscard]] std::expected<duckdb::Vector, Misfit> convert_for(duckdb::ClientContext& context,
                                                                const CastTarget& column,
                                                                duckdb::Vector& source,
                                                                size_t count);

/// The values as a record of plain JSON has them. Failures are raised.
[[nodiscard]] duckdb::Vector as_json(duckdb::Vector& source, size_t count);

/// A number in SQL's syntax respelt in JSON's, with all its digits.
[[nodiscard]] std::optional<std::string> json_number(std::string_view text);

/// Makes the message say which column the failure is about.
[[nodiscard]] sql::Failure in_column(sql::Failure failure, std::string_view column);

}  // namespace weir::rows
