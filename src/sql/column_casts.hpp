#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "sql/target.hpp"

/// PostgreSQL's assignment casts: how a value becomes that of the column which it is written to.
namespace weir::sql {

/// Gives `source` the column's type, or for an inferred column whichever type keeps its values.
/// Text is read as a literal would be. The result may refer to the strings of `source`.
[[nodiscard]] std::expected<duckdb::Vector, Misfit> convert_for(duckdb::ClientContext& context,
                                                                const TargetColumn& column,
                                                                duckdb::Vector& source,
                                                                size_t count);

/// The values as a record of plain JSON has them. Failures are raised.
[[nodiscard]] duckdb::Vector as_json(duckdb::Vector& source, size_t count);

/// A number in SQL's syntax respelt in JSON's, with all its digits.
[[nodiscard]] std::optional<std::string> json_number(std::string_view text);

/// Makes the message say which column the failure is about.
[[nodiscard]] Failure in_column(Failure failure, const TargetColumn& column);

}  // namespace weir::sql
