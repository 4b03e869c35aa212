#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/stream_table.hpp"

namespace weir::sql_streams {

/// `history(stream)`: every stored record, whatever later ones have made of it.
[[nodiscard]] duckdb::TableFunction history_function();

/// The name in a call of `history`, if that is what `table` is and the name is spelled out.
[[nodiscard]] std::optional<std::string> history_argument(const duckdb::TableRef& table);

/// The stream with this name in SQL or in Kafka, or null. The context must be in a transaction.
[[nodiscard]] StreamTable* find_stream(duckdb::ClientContext& context, std::string name);

}  // namespace weir::sql_streams
