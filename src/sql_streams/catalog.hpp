#pragma once

#include <duckdb/storage/storage_extension.hpp>

#include "sql_streams/stream_table.hpp"

namespace weir::sql_streams {

/// The kind of database whose tables are streams. It holds nothing: each look-up makes what it
/// needs for the context's statement, which `begin` starts if there is none.
duckdb::shared_ptr<duckdb::StorageExtension> make_stream_storage(
    std::function<void(duckdb::ClientContext&)> begin);

/// The stream that `entry` is, or the one that publishes it if it is a table. Otherwise null.
[[nodiscard]] StreamTable* stream_of(duckdb::ClientContext& context, duckdb::CatalogEntry* entry);

}  // namespace weir::sql_streams
