#pragma once

#include "sql_streams/part_reader.hpp"
#include "views/stream_reader.hpp"
#include "workflows/kept_errors.hpp"

namespace weir::views {

/// A record that does not fit the types that a view was made for.
struct Misfit {
  sql::Failure failure;
  workflows::Origin origin;
  /// The start of its value.
  Bytes value;
};

/// Decodes a stream's records as the columns that some views were made for, whatever the stream has
/// now. A record that does not decode at all is a row of NULLs, as in a query. Failures are raised.
/// Not thread-safe.
class RecordColumns {
 public:
  /// A column without a key is a system column.
  RecordColumns(tables::Database& database, const streams::StreamHandle& stream,
                std::vector<View::Input::Column> columns);
  ~RecordColumns();

  /// What it has decoded last. The lists have an entry for each row.
  struct Chunk {
    duckdb::DataChunk rows;
    std::vector<sql_streams::SystemRow> records;
    std::vector<const Piece*> pieces;
    /// For a change feed: what tells its keys apart.
    duckdb::Vector identities{duckdb::LogicalType::BLOB, nullptr};
    std::map<size_t, Misfit> misfits;
  };
  /// The records' bytes are gone by the time that `take` is called, but for their keys.
  void decode(std::span<const Piece> pieces, const std::function<void(Chunk&)>& take);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::views
