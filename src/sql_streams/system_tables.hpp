#pragma once

#include "sql_streams/group_listing.hpp"
#include "streams/streams.hpp"

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql_streams {

/// Adds a table function, of the table's name, for `weir_streams`, `weir_partitions` and
/// `weir_groups`. They show the present, not a cut. Both references must outlive the instance.
void install_system_tables(duckdb::DatabaseInstance& instance, streams::Streams& streams,
                           const sql::GroupListing& groups);

}  // namespace weir::sql_streams
