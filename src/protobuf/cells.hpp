#pragma once

#include "protobuf/columns.hpp"
#include "protobuf/datum.hpp"
#include "schema/sink.hpp"

/// Between data and the cells of DuckDB's vectors. A conversion is exact, or it is a problem.
namespace weir::protobuf {

constexpr Problem other_type = "was written with a type that its column cannot hold";

/// What a cell is made from and for.
struct Conversion {
  const Field& written;
  const Node& column;
  size_t max_nesting;
};

/// The one exception to exactness. The clocks of Go and Java put nanoseconds in nearly every
/// Timestamp and Duration, whether or not the schema's author cares for them.
[[nodiscard]] bool is_cut_to_microseconds(const Field& written, const Node& column);

/// Without a sink, only checks.
[[nodiscard]] Problem put_cell(const Conversion& conversion, const Datum& datum, schema::Sink* sink,
                               size_t row);

/// The datum for `field` in a cell that is not NULL. Its bytes may be in `storage`.
[[nodiscard]] Problem get_cell(const Field& field, duckdb::Vector& vector, size_t row, Datum& datum,
                               Bytes& storage);

}  // namespace weir::protobuf
